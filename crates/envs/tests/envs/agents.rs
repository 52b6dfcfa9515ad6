use std::collections::BTreeSet;

use stoke_envs::{agent_class, shuffled_within_classes};

#[test]
fn a_class_is_the_letters_before_the_number() {
    for name in ["predator12", "predator_12", "predator0"] {
        assert_eq!(agent_class(name).unwrap(), "predator");
    }
    for name in
        ["", "predator", "predator_", "12", "_12", "a__1", "a-1", "a1b", "a1_2", "a1\n", "a١"]
    {
        assert!(agent_class(name).unwrap_err().to_string().contains(&format!("{name:?}")));
    }
}

#[test]
fn a_shuffle_reaches_every_order_within_policies_and_no_other() {
    let agents = [("a0", 'x'), ("a1", 'y'), ("b0", 'x'), ("b1", 'y'), ("c0", 'x'), ("d0", 'z')];
    let orders: BTreeSet<_> =
        (0..300).map(|seed| shuffled_within_classes(&agents, |agent| agent.1, seed)).collect();
    assert_eq!(orders.len(), 6 * 2);
    for mut order in orders {
        assert!(order.iter().map(|agent| agent.1).eq(agents.map(|agent| agent.1)));
        order.sort();
        assert_eq!(order, agents);
    }
}

#[test]
fn a_shuffle_depends_on_the_seed_and_not_on_how_policies_sort() {
    let agents: Vec<i32> = (0..30).collect();
    let shuffled = shuffled_within_classes(&agents, |agent| agent % 3, 5);
    assert_eq!(shuffled, shuffled_within_classes(&agents, |agent| -(agent % 3), 5));
    assert_ne!(shuffled, shuffled_within_classes(&agents, |agent| agent % 3, 6));
}
