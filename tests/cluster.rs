//! The five binaries as separate processes, on real RabbitMQ and S3.

use crate::harness::{Cluster, Mill, STAGES, Servers, TINY, column, json_lines};

#[test]
fn training_and_tagging_give_local_modes_bytes() {
    let mill = Mill::new(12).with_hub();
    let train =
        mill.reference().replace("--encoder encoder", "--preset fast --pamir-shards 2 --index-shards 3");
    let annotate = "annotate photos --model colours --top 3";
    let local = mill.undisturbed(&[&train, annotate]);

    // The workers get no way to the hub.
    let mut cluster = Cluster::without_workers(&mill, &Servers::shared());
    for stage in STAGES {
        cluster.restart(stage, &[("HF_HUB_OFFLINE", "1"), ("HF_HUB_CACHE", "nowhere")]);
    }
    cluster.mill.ok(&train);
    assert_eq!(cluster.mill.ok(annotate), local);
    assert_eq!(local.lines().count(), 12);
    for stage in STAGES {
        assert!(cluster.metric(stage, &["tagmill_tasks_total", "done"]) > 0, "{stage} did nothing");
    }
}

#[test]
fn workers_serve_probes_and_log_run_and_task_ids() {
    let cluster = Cluster::start(&Mill::new(40), &Servers::shared());
    cluster.mill.ok(&format!("annotate photos {TINY}"));
    assert_eq!(cluster.fetch("extract", "/healthz"), "ok\n");
    let scrape = cluster.fetch("extract", "/metrics");
    let documented = include_str!("../docs/operations.md")
        .lines()
        .filter_map(|line| line.strip_prefix("| `tagmill_")?.split(['`', '{']).next());
    let documented: Vec<&str> = documented.collect();
    assert_eq!(documented.len(), scrape.matches("# TYPE").count());
    documented.iter().for_each(|name| assert!(scrape.contains(&format!("# TYPE tagmill_{name} ")), "{name}"));

    let run = cluster.mill.status()["run"].clone();
    let log = json_lines(&cluster.worker("extract").log());
    assert!(log.iter().any(|line| line["span"]["run"] == run && line["span"]["task"].is_string()));
}

#[test]
fn sources_and_outputs_may_be_on_s3() {
    let (servers, mill) = (Servers::shared(), Mill::new(6));
    let cluster = Cluster::start(&mill, &servers);
    let prefix = format!("{}-data", cluster.name);
    servers.upload(&mill, &format!("{prefix}/photos"), 0..6);
    let annotate =
        format!("annotate s3://tagmill/{prefix}/photos {TINY} -o s3://tagmill/{prefix}/tags.jsonl");
    cluster.mill.ok(&annotate);
    mill.write("photos/000002.bmp", crate::harness::photos::photo(3));
    servers.upload(&mill, &format!("{prefix}/photos"), [2]);
    cluster.mill.run(&annotate).exits(0).says("6 tagged (5 reused)");
    assert_eq!(
        servers.s3(&format!("{prefix}/tags.jsonl"), &[]),
        mill.undisturbed(&[&format!("annotate photos {TINY}")])
    );
}

#[test]
fn both_servers_speak_tls_and_are_verified() {
    let (broker, store, mill) = (Servers::shared(), Servers::with_own(&["s3-tls"]), Mill::new(5));
    let mut cluster = Cluster::without_workers(&mill, &store);
    cluster.mill = cluster.mill.with("TAGMILL_QUEUE", broker.get("AMQPS_URL"));
    let untrusting = cluster.mill.run("doctor").exits(1).stdout;
    assert!(untrusting.contains("FAIL  store") && untrusting.contains("FAIL  broker"), "{untrusting}");

    cluster.mill =
        cluster.mill.with("SSL_CERT_FILE", broker.get("CA_FILE")).with("AWS_CA_BUNDLE", store.get("CA_FILE"));
    cluster.start_workers();
    let annotate = format!("annotate photos {TINY}");
    assert_eq!(cluster.mill.ok(&annotate), mill.undisturbed(&[&annotate]));
}

#[test]
fn a_small_run_passes_a_large_one() {
    let mut cluster = Cluster::start(&Mill::new(4000), &Servers::shared());
    let mill = cluster.mill.clone();
    mill.add_photos("first", [5000]);
    mill.add_photos("small", [5001]);
    mill.ok(&format!("annotate first {TINY}"));
    cluster.restart("extract", &[("TAGMILL_SLOTS", "1")]);
    let large = mill.start(&format!("annotate photos {TINY}"));
    cluster.worker("extract").await_log(r#""kind":"extract""#);
    cluster.worker("extract").signal("STOP");
    let small = mill.start(&format!("annotate small {TINY}"));
    crate::harness::wait_until("the small run waits", || mill.status()["job"] == "small");
    mill.await_waiting_at("extract");
    let small_id = mill.status()["run"].clone();
    cluster.worker("extract").signal("CONT");
    small.finish().exits(0);
    large.finish().exits(0);

    let log = json_lines(&cluster.worker("extract").log());
    let batches: Vec<_> = log.iter().filter(|line| line["span"]["kind"] == "extract").collect();
    let place = batches.iter().position(|line| line["span"]["run"] == small_id).unwrap();
    assert!(2 * place < batches.len(), "the small run's batch was number {place} of {}", batches.len());
}

#[test]
fn a_worker_finishes_its_task_on_sigterm() {
    let mut cluster = Cluster::start(&Mill::new(3), &Servers::shared());
    // The stalled read holds the task until its deadline, well after the signal.
    cluster.restart(
        "extract",
        &[("MILL_FAULT", "read:000001.bmp"), ("TAGMILL_TASK_DEADLINE", "8s"), ("TAGMILL_ATTEMPTS", "1")],
    );
    let driver = cluster.mill.start(&format!("annotate photos {TINY}"));
    let worker = cluster.take("extract");
    worker.await_log("stalled at");
    worker.signal("TERM");
    worker.finish().exits(0).says("finishing the tasks in hand");
    assert_eq!(column(&driver.finish().exits(3).stdout, "file_name"), ["000000.bmp", "000002.bmp"]);
}

#[test]
fn misconfigured_workers_are_an_early_clear_error() {
    let (servers, mill) = (Servers::shared(), Mill::new(2));
    let mut cluster = Cluster::start(&mill, &servers);
    let source = format!("{}-data", cluster.name);
    servers.upload(&mill, &source, 0..2);
    let annotate = format!("annotate s3://tagmill/{source} {TINY}");

    cluster.restart(
        "extract",
        &[("TAGMILL_SOURCE_AWS_ACCESS_KEY_ID", "wrong"), ("TAGMILL_SOURCE_AWS_SECRET_ACCESS_KEY", "wrong")],
    );
    cluster.mill.run(&annotate).exits(1).says("workers cannot read the source");
    assert!(
        cluster.mill.run(&format!("doctor s3://tagmill/{source}")).exits(1).stdout.contains("FAIL  source")
    );
    cluster.restart("extract", &[("TAGMILL_STORE", "elsewhere")]);
    cluster.mill.run(&annotate).exits(1).says("extract workers use another store");
}

#[test]
fn doctor_says_what_to_fix_and_keeps_secrets() {
    let servers = Servers::shared();
    let mut cluster = Cluster::start(&Mill::new(1), &servers);
    assert_eq!(cluster.mill.json("doctor photos").len(), 8);
    drop(cluster.take("match"));
    crate::harness::wait_until("doctor misses the worker", || {
        cluster.mill.run("doctor").stdout.contains("start tagmill-match")
    });

    let (before, after) = servers.get("AMQP_URL").split_once('@').unwrap();
    let wrong = cluster
        .mill
        .with("TAGMILL_QUEUE", format!("{before}hunter2@{after}"))
        .with("AWS_SECRET_ACCESS_KEY", "hunter2");
    for mill in [
        wrong.clone(),
        wrong.with("TAGMILL_QUEUE", "amqp:hunter2@/[").with("TAGMILL_STORE", "s3://key:hunter2@tagmill"),
    ] {
        let run = mill.with("TAGMILL_LOG", "trace").run("doctor").exits(1);
        assert!(run.stdout.contains("FAIL  store") && run.stdout.contains("FAIL  broker"), "{}", run.stdout);
        assert!(!(run.stdout + &run.stderr).contains("hunter2"));
    }
}
