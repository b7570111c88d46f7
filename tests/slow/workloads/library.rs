// SPDX-License-Identifier: MIT
// Runs the B-trees, heaps, queues, sorting and text searching of Rust's library.
use std::collections::{BTreeMap, BinaryHeap, VecDeque};

fn main() {
    let text = "otter=12.5 heron=7 vole=130.25 otter=5";
    let mut totals = BTreeMap::new();
    for word in text.split(' ') {
        let (name, amount) = word.split_once('=').unwrap();
        *totals.entry(name.to_uppercase()).or_insert(0.0) += amount.parse::<f64>().unwrap();
    }
    let numbers: Vec<u32> = (1..40).map(|n| n * 7919 % 101).collect();
    let mut tree: BTreeMap<u32, f32> = BTreeMap::new();
    for &n in &numbers {
        tree.insert(n, (n as f32).sqrt());
    }
    tree.retain(|n, root| n % 3 != 0 && *root > 2.0);
    let mut roots: Vec<f32> = tree.values().rev().copied().collect();
    roots.sort_by(|a, b| a.total_cmp(b));
    let mut queue: VecDeque<u32> = BinaryHeap::from(numbers).into_sorted_vec().into();
    queue.rotate_left(5);
    assert!(totals["OTTER"] == 17.5 && roots[0] > 2.0 && queue.len() == 39 && text.rfind("vole") == Some(19));
}
