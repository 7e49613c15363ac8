//! Reads the identities out of a Helm release Secret. Its values and the objects' contents can be secret, so
//! nothing else is kept, and no error quotes it.

use std::{
    io::{Read, Write},
    sync::{
        Arc, LazyLock, Mutex, PoisonError,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use base64::{Engine, engine::general_purpose::STANDARD};
use quick_cache::{Weighter, unsync::Cache};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;

use super::helm_manifest::{SEPARATOR, manifest_members};
use crate::model::{Catalog, Member, ObjectId, digest::sha256, json::Fields, kinds};

/// The most that a record may unpack to. Helm's largest charts come to about a third of it.
pub const MAX_RECORD_BYTES: u64 = 32 << 20;
/// A smaller record is read again in less time than it is worth remembering for.
const REMEMBERED_FROM_BYTES: usize = 16 << 10;
/// The identities are shared with the indexes, so each costs little more than a pointer.
const REMEMBERED_MEMBERS: u64 = 200_000;

/// What the large records held, by the digest of the record, and by the namespace and the digest of its manifest.
static REMEMBERED: LazyLock<Mutex<Cache<String, Arc<Summary>, ByMembers>>> =
    LazyLock::new(|| Mutex::new(Cache::with_weighter(REMEMBERED_MEMBERS, ByMembers)));
static MANIFESTS_READ: AtomicU64 = AtomicU64::new(0);

/// All that is kept of a record.
pub struct Summary {
    /// Where it deploys to. Flux can store a release outside that namespace.
    pub namespace: String,
    /// The digest of its manifest.
    pub revision: String,
    members: Vec<Result<Member, String>>,
}

#[derive(Clone)]
struct ByMembers;

impl Weighter<String, Arc<Summary>> for ByMembers {
    fn weight(&self, _: &String, summary: &Arc<Summary>) -> u64 {
        summary.members.len() as u64 + 20
    }
}

impl Summary {
    /// Reads the `data.release` of a Secret in the namespace `stored_in`.
    pub fn of(data: &str, stored_in: &str, catalog: &Catalog) -> Result<Arc<Self>, String> {
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct Release {
            namespace: String,
            manifest: String,
        }
        let large = data.len() >= REMEMBERED_FROM_BYTES;
        remembered(large.then(|| format!("record {stored_in} {}", sha256(data))), || {
            let Release { namespace, manifest } = decode(data)?;
            let valid = !namespace.is_empty() && ObjectId::checked(kinds::SECRET, &namespace, "a").is_ok();
            let (namespace, revision) = (if valid { namespace } else { stored_in.into() }, sha256(&manifest));
            // Helm packs the same manifest anew for each change of a version's status.
            remembered(large.then(|| format!("manifest {namespace} {revision}")), || {
                MANIFESTS_READ.fetch_add(1, Relaxed);
                let mut members = manifest_members(&manifest, &namespace, catalog);
                members.shrink_to_fit();
                Ok(Arc::new(Self { namespace, revision, members }))
            })
        })
    }

    /// Discovery may have learnt since the reading that one of the kinds has no namespace.
    pub fn members(&self, catalog: &Catalog) -> impl Iterator<Item = Result<Member, String>> {
        let placed = |member: Member| match catalog.scope(member.id.kind(), member.id.namespace()) {
            namespace if namespace == member.id.namespace() => member,
            namespace => Member::wanted(member.id.kind().id(namespace, member.id.name())),
        };
        self.members.iter().cloned().map(move |member| member.map(placed))
    }
}

fn remembered(
    key: Option<String>,
    read: impl FnOnce() -> Result<Arc<Summary>, String>,
) -> Result<Arc<Summary>, String> {
    let Some(key) = key else { return read() };
    let cache = || REMEMBERED.lock().unwrap_or_else(PoisonError::into_inner);
    let known = cache().get(&key).cloned();
    known.map_or_else(|| read().inspect(|summary| cache().insert(key, summary.clone())), Ok)
}

/// What Helm says of the version, which for one that failed is the error. It can quote values, so it must not be kept.
pub(super) fn description(data: &str) -> String {
    #[derive(Deserialize)]
    struct Release {
        info: Value,
    }
    decode(data).map(|Release { info }| info.text("description").into()).unwrap_or_default()
}

/// How many manifests this process has read.
pub fn manifests_read() -> u64 {
    MANIFESTS_READ.load(Relaxed)
}

/// `data.release` is base64 by Kubernetes, of base64 by Helm, of JSON that is usually gzipped.
fn decode<T: DeserializeOwned>(data: &str) -> Result<T, String> {
    let packed =
        STANDARD.decode(data).and_then(|inner| STANDARD.decode(inner)).map_err(|_| "its record is not base64")?;
    let too_large = || format!("its record unpacks to more than {} MiB", MAX_RECORD_BYTES >> 20);
    let no_release = || String::from("its record is not a Helm release");
    let json = match *packed.as_slice() {
        // gzip ends with the unpacked size. That saves the work for an honest record, and the cap stops the rest.
        [0x1f, 0x8b, .., a, b, c, d] => {
            let size = u32::from_le_bytes([a, b, c, d]);
            if u64::from(size) > MAX_RECORD_BYTES {
                return Err(format!("{}, or is cut short", too_large()));
            }
            let mut json = Vec::with_capacity(size as usize);
            let mut capped = flate2::bufread::GzDecoder::new(packed.as_slice()).take(MAX_RECORD_BYTES + 1);
            capped.read_to_end(&mut json).map_err(|_| no_release())?;
            drop(packed);
            json
        }
        _ => packed,
    };
    if json.len() as u64 > MAX_RECORD_BYTES {
        return Err(too_large());
    }
    serde_json::from_slice(&json).map_err(|_| no_release())
}

/// `data.release` with these objects taken out of its manifest, or `None` if it lists none of them. An uninstall goes by
/// the manifest alone, whatever the live objects say.
pub fn without_members(data: &str, ids: &[&ObjectId], catalog: &Catalog) -> Result<Option<String>, String> {
    let mut release: Value = decode(data)?;
    let [manifest, namespace] = ["manifest", "namespace"].map(|key| release[key].as_str().unwrap_or_default());
    let mut documents = Vec::new();
    for document in manifest.split(SEPARATOR) {
        let members = manifest_members(document, namespace, catalog);
        let (kept, others): (Vec<_>, Vec<_>) = members.iter().flatten().partition(|it| ids.contains(&&it.id));
        match kept.first() {
            None => documents.push(document),
            Some(_) if others.is_empty() => {}
            Some(kept) => return Err(format!("its manifest has {} in one List with other objects", kept.id)),
        }
    }
    let rest = documents.join(SEPARATOR);
    if rest == manifest {
        return Ok(None);
    }
    release["manifest"] = rest.into();
    let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::best());
    let packed = packer.write_all(release.to_string().as_bytes()).and_then(|()| packer.finish());
    Ok(Some(STANDARD.encode(STANDARD.encode(packed.map_err(|error| error.to_string())?))))
}
