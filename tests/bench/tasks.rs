//! Many tasks, each three async functions deep. Usage: tasks COUNT crash|dump
use std::hint::black_box;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};
use tokio::sync::Notify;

static NEVER: std::sync::LazyLock<Notify> = std::sync::LazyLock::new(Notify::new);
static WAITING: AtomicUsize = AtomicUsize::new(0);

async fn read_request(client: usize) {
    WAITING.fetch_add(1, Ordering::Relaxed);
    if client % 4 == 0 {
        NEVER.notified().await;
    } else {
        tokio::time::sleep(Duration::from_secs(3600)).await;
    }
    black_box(client);
}

async fn handle_request(client: usize) {
    read_request(client).await;
    black_box(client);
}

async fn serve_client(client: usize) {
    handle_request(client).await;
    black_box(client);
}

#[inline(never)]
fn fail_check() {
    std::process::abort();
}

async fn end_service() {
    fail_check();
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let arguments: Vec<String> = std::env::args().collect();
    let count = arguments[1].parse().unwrap();
    for client in 0..count {
        tokio::spawn(serve_client(client));
    }
    while WAITING.load(Ordering::Relaxed) < count {
        tokio::task::yield_now().await;
    }
    if arguments[2] == "crash" {
        tokio::spawn(end_service()).await.unwrap();
    }
    let start = Instant::now();
    let dump = tokio::runtime::Handle::current().dump().await;
    let texts: Vec<String> = dump.tasks().iter().map(|task| task.trace().to_string()).collect();
    println!("{} {}", texts.len(), start.elapsed().as_secs_f64());
    std::process::exit(0);
}
