//! Reads the identities out of a Helm release Secret. Its values and the objects' contents can be secret, so
//! nothing else is kept, and no error quotes it.

use std::io::{BufReader, Read};

use base64::{Engine, engine::general_purpose::STANDARD};
use serde::Deserialize;

use crate::model::{Catalog, Kind, Member, ObjectId, documents::read_yaml};

/// The most that a record may unpack to. Helm's largest charts come to about a third of it.
pub const MAX_RECORD_BYTES: u64 = 32 << 20;

#[derive(Deserialize)]
pub struct Release {
    #[serde(default)]
    pub namespace: String,
    #[serde(default)]
    pub manifest: String,
}

/// `data.release` is base64 by Kubernetes, of base64 by Helm, of JSON that is usually gzipped.
pub fn decode(data: &str) -> Result<Release, String> {
    let packed =
        STANDARD.decode(data).and_then(|inner| STANDARD.decode(inner)).map_err(|_| "its record is not base64")?;
    let too_large = || format!("its record unpacks to more than {} MiB", MAX_RECORD_BYTES >> 20);
    let unpacked: Box<dyn Read> = match packed.as_slice() {
        // gzip ends with the unpacked size. That saves the work for an honest record, and the cap stops the rest.
        &[0x1f, 0x8b, .., a, b, c, d] if u64::from(u32::from_le_bytes([a, b, c, d])) > MAX_RECORD_BYTES => {
            return Err(format!("{}, or is cut short", too_large()));
        }
        bytes @ [0x1f, 0x8b, ..] => Box::new(flate2::read::GzDecoder::new(bytes)),
        bytes => Box::new(bytes),
    };
    let mut capped = unpacked.take(MAX_RECORD_BYTES);
    serde_json::from_reader(BufReader::new(&mut capped)).map_err(|_| match capped.limit() {
        0 => too_large(),
        _ => "its record is not a Helm release".into(),
    })
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Document {
    api_version: String,
    kind: String,
    metadata: Option<Metadata>,
    items: Option<Vec<Document>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Metadata {
    name: Option<String>,
    namespace: Option<String>,
}

/// The objects of a release's manifest. A document that cannot be read is an error of its own.
pub fn manifest_members(manifest: &str, namespace: &str, catalog: &Catalog) -> Vec<Result<Member, String>> {
    let mut members = Vec::new();
    for (text, number) in manifest.split("\n---").zip(1..) {
        let unreadable = || format!("document {number} of the manifest cannot be read");
        let mut documents = match read_yaml::<Option<Document>>(text) {
            Ok(document) => Vec::from_iter(document),
            Err(_) => {
                members.push(Err(unreadable()));
                continue;
            }
        };
        while let Some(document) = documents.pop() {
            if let Some(items) = document.items.filter(|_| document.kind.ends_with("List")) {
                documents.extend(items);
            } else if let Some(Metadata { name: Some(name), namespace: own }) = &document.metadata {
                let kind = Kind::of(&document.api_version, &document.kind);
                let namespace = catalog.scope(kind, own.as_deref().filter(|own| !own.is_empty()).unwrap_or(namespace));
                members.push(ObjectId::checked(kind, namespace, name).map(Member::wanted).map_err(|_| unreadable()));
            }
        }
    }
    members
}
