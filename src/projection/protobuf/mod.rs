//! The API server's protobuf, for the two calls that a review waits for and in which JSON is much of the cost: the
//! list of Pods, and the write of a ledger. The rest of the guard sees JSON, with only the fields in these tables.

mod read;
mod write;

use self::Shape::{Each, Entry, Inline, Number, One, Text, Texts, Time};
pub use self::{
    read::{is_protobuf, read_lease_version, read_pods, read_status},
    write::write_metadata,
};

pub const MEDIA_TYPE: &str = "application/vnd.kubernetes.protobuf";
const MAGIC: &[u8] = b"k8s\0";

/// Fields by their numbers in Kubernetes' `generated.proto`, which never change, and their names in JSON.
type Message = &'static [(u32, &'static str, Shape)];

#[derive(Clone, Copy)]
enum Shape {
    Text,
    Texts,
    Number,
    Time,
    /// A key and value of a map of texts.
    Entry,
    One(Message),
    Each(Message),
    /// A message whose fields stand among its parent's in JSON.
    Inline(Message),
}

const NAME: Message = &[(1, "name", Text)];
const REFERENCE: Shape = One(&[(1, "", Inline(NAME))]);

const METADATA: Message = &[
    (1, "name", Text),
    (3, "namespace", Text),
    (5, "uid", Text),
    (6, "resourceVersion", Text),
    (8, "creationTimestamp", Time),
    (9, "deletionTimestamp", Time),
    (11, "labels", Entry),
    (12, "annotations", Entry),
    (13, "ownerReferences", Each(&[(1, "kind", Text), (3, "name", Text), (4, "uid", Text), (5, "apiVersion", Text)])),
    (14, "finalizers", Texts),
    (17, "managedFields", Each(&[(1, "manager", Text)])),
];

const VOLUME: Message = &[
    (6, "secret", One(&[(1, "secretName", Text)])),
    (10, "persistentVolumeClaim", One(&[(1, "claimName", Text)])),
    (19, "configMap", REFERENCE),
    (26, "projected", One(&[(1, "sources", Each(&[(1, "secret", REFERENCE), (3, "configMap", REFERENCE)]))])),
    (28, "csi", One(&[(5, "nodePublishSecretRef", One(NAME))])),
    (29, "ephemeral", One(&[(1, "volumeClaimTemplate", One(&[(2, "spec", One(&[(5, "storageClassName", Text)]))]))])),
];

const CONTAINER: Message = &[
    (7, "env", Each(&[(3, "valueFrom", One(&[(3, "configMapKeyRef", REFERENCE), (4, "secretKeyRef", REFERENCE)]))])),
    (19, "envFrom", Each(&[(2, "configMapRef", REFERENCE), (3, "secretRef", REFERENCE)])),
];

const POD_SPEC: Message = &[
    (1, "volumes", Each(&[(2, "", Inline(VOLUME))])),
    (2, "containers", Each(CONTAINER)),
    (8, "serviceAccountName", Text),
    (15, "imagePullSecrets", Each(NAME)),
    (20, "initContainers", Each(CONTAINER)),
    (24, "priorityClassName", Text),
    (29, "runtimeClassName", Text),
];

const POD: Message =
    &[(1, "metadata", One(METADATA)), (2, "spec", One(POD_SPEC)), (3, "status", One(&[(1, "phase", Text)]))];
const LIST_END: Message = &[(2, "resourceVersion", Text), (3, "continue", Text), (4, "remainingItemCount", Number)];
const TYPE: Message = &[(1, "apiVersion", Text), (2, "kind", Text)];
