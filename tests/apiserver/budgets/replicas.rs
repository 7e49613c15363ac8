//! One budget under three replicas that die in the middle of a burst.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use harness::{Balancer, PlaneOptions, Scene, SceneOptions, wait_until};
use proptest::{
    prelude::Rng,
    test_runner::{RngAlgorithm, TestRng},
};
use serde_json::json;

use super::world::*;

const DELETERS: usize = 64;
const LIMIT: usize = 50;

#[test]
fn the_limit_holds_and_little_is_wasted_while_replicas_are_killed() {
    let balancer = Balancer::start();
    let options = SceneOptions {
        plane: PlaneOptions { no_controllers: true, ..PlaneOptions::default() },
        values: json!({"webhook": {"url": balancer.url(), "ordinaryFailurePolicy": "Fail"}}),
        no_guard: true,
        no_deployer_crds: true,
        ..SceneOptions::default()
    };
    let scene = Scene::start_with(crate::BINARY, options);
    let others = [scene.replica(&[]), scene.replica(&[])];
    let replicas = [&scene.guard, &others[0], &others[1]];
    for replica in replicas {
        balancer.add(replica);
        replica.start();
    }
    scene.await_called();

    let mut random = TestRng::from_seed(RngAlgorithm::ChaCha, &[5; 32]);
    let mut below = |bound: usize| random.next_u32() as usize % bound;
    let interrupted = AtomicUsize::new(0);
    for _ in 0..3 {
        balancer.await_ready(3);
        balancer.disconnect();
        let (caller, objects) = (scene.unique("burst"), loose(&scene, 2 * DELETERS));
        let answered = AtomicUsize::new(0);
        let first = below(3);
        let kills = [(first, 1 + below(LIMIT / 2)), ((first + 1 + below(2)) % 3, LIMIT / 2 + below(LIMIT / 2))];
        let delete = |object| {
            // As any client does, a deleter repeats a request that got no verdict.
            wait_until("a verdict", || {
                let reply = scene.delete(object, &caller);
                interrupted.fetch_add((reply.status == 500).into(), SeqCst);
                reply.is_ok() || matches!(reply.code(), Some("BlastRadius" | "PruneHeld"))
            });
            answered.fetch_add(1, SeqCst);
        };
        std::thread::scope(|scope| {
            for share in objects.chunks(2) {
                scope.spawn(|| share.iter().for_each(&delete));
            }
            for (replica, after) in kills {
                wait_until("the burst to get this far", || answered.load(SeqCst) >= after);
                replicas[replica].kill();
            }
        });
        let lost = lost(&scene, &objects);
        assert!((LIMIT - LIMIT / 10..=LIMIT).contains(&lost), "{lost} went, with the kills {kills:?}");
        wait_until("one hold", || holds(&scene, &caller).len() == 1);
        kills.iter().for_each(|(replica, _)| replicas[*replica].launch());
    }
    assert!(interrupted.load(SeqCst) > 0, "no kill hit a request");
}
