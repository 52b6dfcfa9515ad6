use stoke_rng::Rng;
use stoke_spaces::{Batch, Error, Sample, Space};

use crate::spaces::{assorted, draw};

fn three_pairs() -> Batch {
    let mut batch = Batch::zeros(&Space::uniform_box(0, 9, &[2]).unwrap(), 3);
    batch.set(&[0, 1, 2, 3, 4, 5]).unwrap();
    batch
}

#[test]
fn a_written_row_reads_back_and_leaves_its_neighbours() {
    for space in assorted() {
        let before = draw(&space, 3, 0);
        let (mut batch, mut read) = (before.clone(), Sample::zeros(&space));
        let sample = space.sample(&mut Rng::new(1));
        batch.write_row(1, &sample).unwrap();
        batch.read_row(1, &mut read).unwrap();
        assert_eq!(read, sample);
        assert_eq!(batch.select([0, 2]), before.select([0, 2]));
    }
}

#[test]
fn rows_are_appended_and_selected_in_order() {
    let source = three_pairs();
    assert_eq!(source.row(1), Ok(&[2, 3][..]));
    assert!(source.select([]).unwrap().is_empty());
    let mut batch = source.select([2, 2]).unwrap();
    batch.append_rows(&source, 0..1).unwrap();
    batch.append(&source).unwrap();
    assert_eq!(batch.len(), 6);
    assert_eq!(batch.as_slice(), Ok(&[4, 5, 4, 5, 0, 1, 0, 1, 2, 3, 4, 5][..]));
}

#[test]
fn a_cleared_batch_refills_the_same_memory() {
    let (source, mut batch) = (three_pairs(), three_pairs());
    let memory = batch.as_slice::<i32>().unwrap().as_ptr();
    batch.clear();
    assert_eq!((batch.len(), batch.as_slice::<i32>().unwrap().as_ptr()), (0, memory));
    batch.append(&source).unwrap();
    assert_eq!((&batch, batch.as_slice::<i32>().unwrap().as_ptr()), (&source, memory));
}

#[test]
fn a_refused_write_changes_nothing() {
    let mut batch = three_pairs();
    for sample in
        [Sample::vector(&[7]), Sample::vector(&[7_u8, 7]), Sample::new(&[7, 7], &[2, 1]).unwrap()]
    {
        assert!(batch.push(&sample).is_err());
        assert!(batch.write_row(0, &sample).is_err());
        assert!(batch.read_row(0, &mut sample.clone()).is_err());
    }
    let missing = Err(Error::NoSuchRow { row: 3, len: 3 });
    assert_eq!(batch.write_row(3, &Sample::vector(&[7, 7])), missing);
    assert_eq!(batch.append_rows(&three_pairs(), [0, 3]), missing);
    assert!(batch.row::<i32>(usize::MAX).is_err());
    assert_eq!(batch.set(&[7]).unwrap_err().to_string(), "1 elements do not match shape [3, 2]");
    assert_eq!(batch, three_pairs());
}
