use std::io::{self, BufReader};

use stoke_run::Prompt;

use crate::assert_says;

#[test]
fn a_choice_is_asked_for_until_it_is_on_the_list() {
    let input = b"0\n3\n-1\nPong\n\n\xff\n99999999999999999999999\n 2 \r\n";
    let mut output = Vec::new();
    let choice = Prompt::new(&input[..], &mut output).choose("Game?", &["Boxing", "Pong"]);
    assert_eq!(*choice.unwrap(), "Pong");
    let questions = "Enter a number from 1 to 2: ".repeat(8);
    assert_eq!(output, format!("Game?\n   1  Boxing\n   2  Pong\n{questions}").as_bytes());
}

#[test]
fn a_name_is_confirmed_or_replaced() {
    let mut prompt = Prompt::new(&b"\n mine \n..\na/b\n\xff\nlr0.1"[..], io::sink());
    for expected in ["pong", "mine", "lr0.1"] {
        assert_eq!(prompt.run_name("pong").unwrap(), expected);
    }
    assert_says(prompt.run_name("ALE/Pong"), "one folder");
}

#[test]
fn input_that_ends_or_never_ends_is_an_error() {
    let mut prompt = Prompt::new(&b"7\n"[..], io::sink());
    assert_says(prompt.choose::<u8>("", &[]), "at least one");
    assert_says(prompt.choose("", &[1]), "input has ended");
    assert_says(prompt.run_name("pong"), "input has ended");
    let mut endless = Prompt::new(BufReader::new(io::repeat(b'a')), io::sink());
    assert_says(endless.run_name("pong"), "longer than 4096 bytes");
}
