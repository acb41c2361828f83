//! A long run under random kills.

use std::time::Duration;

use crate::harness::{Cluster, Mill, STAGES, Servers, column, wait_until};

const IMAGES: usize = 20_000;
const KILLS: usize = 200;

#[test]
#[ignore = "takes minutes: scripts/soak runs it"]
fn no_image_is_lost_or_repeated_under_random_kills() {
    let seed = std::env::var("MILL_SEED").map_or_else(|_| fastrand::u64(..), |seed| seed.parse().unwrap());
    println!("MILL_SEED={seed}");
    let mut random = fastrand::Rng::with_seed(seed);
    let (mill, servers) = (Mill::new(IMAGES), Servers::shared());
    let (train, annotate) = (mill.reference(), "annotate photos --model colours --top 3");
    let expected = mill.undisturbed(&[train, annotate]);
    assert_eq!(
        column(&expected, "file_name"),
        (0..IMAGES).map(crate::harness::photos::name).collect::<Vec<_>>()
    );

    // Every kill lands in a run that is under way, so one that finishes early is followed by another.
    let mut kills = 0;
    while kills < KILLS {
        let mut cluster = Cluster::start(&mill, &servers);
        cluster.mill.ok(train);
        let mut driver = cluster.mill.start(annotate);
        while kills < KILLS && !driver.has_ended() {
            std::thread::sleep(Duration::from_millis(random.u64(50..700)));
            match random.usize(..20) {
                0 => driver = cluster.mill.start(annotate),
                victim => cluster.restart(STAGES.get(victim % 7).unwrap_or(&"extract"), &[]),
            }
            kills += 1;
        }
        wait_until("the run finishes", || driver.has_ended());
        assert!(driver.finish().exits(0).stdout == expected, "the output differs after {kills} kills");
        println!("a run of {IMAGES} images was whole after {kills} kills in all");
    }
}
