//! Plots and their files.

use std::collections::HashSet;
use std::fs;
use std::path::Path;

use stoke_log::plot::{self, Curve, Plot, Point};
use stoke_log::{Logger, Row};
use tempfile::tempdir;

const BLUE: [u8; 3] = [0x00, 0x72, 0xb2];

fn line(points: impl IntoIterator<Item = (f64, f64)>) -> Plot {
    let curve = Curve::new("", points.into_iter().map(|(x, y)| Point::new(x, y)));
    Plot::lines("", "", "", vec![curve])
}

fn texts(plot: &Plot) -> Vec<String> {
    let svg = plot.to_svg();
    svg.split("aria-label=\"").skip(1).map(|rest| rest.split('"').next().unwrap().into()).collect()
}

/// The column and row of each pixel of the first curve's colour. It checks every checksum.
fn blue_pixels(png: &[u8]) -> Vec<(usize, usize)> {
    let image = tiny_skia::Pixmap::decode_png(png).unwrap();
    let (width, pixels) = (image.width() as usize, image.data().chunks(4).enumerate());
    pixels.filter(|(_, rgba)| rgba[..3] == BLUE).map(|(at, _)| (at % width, at / width)).collect()
}

fn save(dir: &Path, names: &[&str]) -> Vec<String> {
    let files = plot::save_all(dir, names.iter().map(|&name| (name.into(), line([])))).unwrap();
    assert!(files.iter().all(|file| file.parent() == Some(dir) && file.is_file()), "{files:?}");
    files.iter().map(|file| file.file_name().unwrap().to_str().unwrap().into()).collect()
}

#[test]
fn ticks_are_round_and_short() {
    for (low, high, expected) in [
        (0.0, 1.2e6, "0 200k 400k 600k 800k 1M 1.2M"),
        (-0.3, 0.3, "−0.3 −0.2 −0.1 0.0 0.1 0.2 0.3"),
        (0.0, 3000.0, "0 500 1000 1500 2000 2500 3000"),
        (0.0, 3e-4, "0 5e−5 1e−4 1.5e−4 2e−4 2.5e−4 3e−4"),
        (-1.5e308, 1.5e308, "−1.5e308 −1e308 −5e307 0 5e307 1e308 1.5e308"),
        (1e-320, 7e-320, "1e−320 2e−320 3e−320 4e−320 5e−320 6e−320 7e−320"),
    ] {
        let texts = texts(&line([(0.0, low), (1.0, high)])).join(" ");
        assert!(texts.ends_with(&format!("1.0 {expected}")), "{texts}");
    }
}

#[test]
fn any_two_values_are_drawn_inside_the_picture() {
    let values =
        [0.0, 1.0, 1.0 + 1e-10, -1e-320, 5e-324, f64::MAX, f64::MIN, f64::INFINITY, f64::NAN];
    for (a, b) in values.into_iter().flat_map(|a| values.map(|b| (a, b))) {
        let points = [Point::new(a, a).with_band(a, b), Point::new(b, b)];
        let rows = points.map(|point| (String::new(), point)).to_vec();
        let lines = Plot::lines("", "", "", vec![Curve::new("", points)]).to_svg();
        assert_eq!(lines.contains("#0072b2"), a.is_finite() || b.is_finite(), "{a} {b}");
        for svg in [lines, Plot::intervals("", rows).to_svg()] {
            let paths = svg.split(" d=\"").skip(1).map(|rest| rest.split('"').next().unwrap());
            let numbers = paths.flat_map(|path| path.split(['M', 'L', 'Q', 'C', 'Z', ' ']));
            for number in numbers.filter(|number| !number.is_empty()) {
                assert!((0.0..=640.0).contains(&number.parse::<f64>().unwrap()), "{a} {b}");
            }
        }
    }
}

#[test]
fn nan_leaves_a_gap() {
    for count in [10, 10_000] {
        let crosses_middle = |middle| {
            let y = |index| if (4..6).contains(&(index * 10 / count)) { middle } else { 1.0 };
            let plot = line((0..count).map(|index| (f64::from(index), y(index))));
            blue_pixels(&plot.to_png().unwrap()).iter().any(|&(x, _)| x == 690)
        };
        assert!(crosses_middle(1.0) && !crosses_middle(f64::NAN));
    }
}

#[test]
fn a_million_points_make_small_files_that_keep_a_spike() {
    let y = |index| if index == 654_321 { 100.0 } else { f64::from(index % 7) };
    let plot = line((0..1_000_000).map(|index| (f64::from(index), y(index))));
    let png = plot.to_png().unwrap();
    assert!(png.len() < 1_000_000 && plot.to_svg().len() < 1_000_000);
    let (_, top) = blue_pixels(&png)[0];
    assert!(top < 200, "{top}");
}

#[test]
fn text_is_escaped_and_needs_no_font() {
    let name = "<a & \"b\">\0损失";
    let svg = Plot::intervals(name, vec![(name.repeat(999), Point::new(0.0, 1.0))]).to_svg();
    assert!(svg.contains("<title>&lt;a &amp; &quot;b&quot;&gt; 损失</title>"));
    assert!(!svg.contains("<text") && !svg.contains("<a") && !svg.contains('\0'));
}

#[test]
fn names_past_the_limit_are_counted() {
    let point = Point::new(0.0, 1.0);
    let lines = Plot::lines("", "", "", vec![Curve::new("a", [point]); 50]);
    assert_eq!(texts(&lines).last().unwrap(), "and 8 more");
    let intervals = Plot::intervals("", vec![("a".into(), point); 100_000]);
    assert_eq!(texts(&intervals).last().unwrap(), "and 99800 more");
}

#[test]
fn each_metric_gets_a_plot_with_a_readable_title() {
    let run = |keys: &[&str]| -> Vec<Row> {
        let mut logger = Logger::new();
        keys.iter().for_each(|key| logger.log(key, 1));
        vec![logger.step(1, 1)]
    };
    let plots = plot::of_rows(&run(&["losses/approx_kl", "return"]));
    let titles: Vec<_> =
        plots.iter().map(|(key, plot)| [key.clone(), texts(plot).remove(0)]).collect();
    assert_eq!(titles, [["losses/approx_kl", "Losses: approx KL"], ["return", "Return"]]);

    let groups = [
        ("ppo".into(), vec![run(&["return"]), run(&["return"]), vec![]]),
        ("dqn".into(), vec![run(&["epsilon", "return"])]),
    ];
    let plots = plot::overlay(&groups);
    assert_eq!(plots.iter().map(|(key, _)| key).collect::<Vec<_>>(), ["return", "epsilon"]);
    assert!(texts(&plots[0].1).ends_with(&["ppo".into(), "dqn".into()]));
    assert!(!texts(&plots[1].1).contains(&"ppo".into()));
    assert!(!plots[1].1.to_svg().contains("#0072b2"), "a group keeps its colour");
}

#[test]
fn any_names_give_distinct_files_inside_the_folder() {
    let folder = tempdir().unwrap();
    let long = ["a", "b"].map(|end| "损".repeat(500) + end);
    let mut names = vec!["train/loss", "train_loss", "Train_Loss", "train_loss-2", "loss_0.5"];
    names.extend(["loss_0.7", "../x", "/x", "x", "x", "", "..", "aux", &long[0], &long[1]]);
    let files = save(&folder.path().join("plots"), &names);
    let distinct: HashSet<_> = files.iter().map(|file| file.to_lowercase()).collect();
    assert_eq!(distinct.len(), 2 * names.len());
    assert_eq!([&files[2], &files[9]], ["train_loss.svg", "loss_0.5.png"]);
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
}

#[test]
fn only_its_own_stale_plots_are_removed() {
    let folder = tempdir().unwrap();
    let dir = folder.path();
    save(dir, &["old", "edited", "kept"]);
    fs::copy(dir.join("old.png"), dir.join("copy.png")).unwrap();
    fs::write(dir.join("edited.svg"), "<svg/>").unwrap();
    save(dir, &["kept"]);
    let mut left: Vec<_> =
        fs::read_dir(dir).unwrap().map(|file| file.unwrap().file_name()).collect();
    left.sort();
    assert_eq!(left, [".stoke-plots", "copy.png", "edited.svg", "kept.png", "kept.svg"]);
}

#[test]
fn a_failure_names_the_path() {
    let folder = tempdir().unwrap();
    fs::create_dir(folder.path().join("loss.png")).unwrap();
    let error = plot::save_all(&folder, [("loss".into(), line([]))]).unwrap_err();
    assert!(error.to_string().contains("loss.png"), "{error}");
}

#[test]
fn up_to_100_points_get_dots_and_a_band_is_drawn() {
    let svg = |count| line((0..count).map(|x: i32| (f64::from(x), f64::from(x)))).to_svg();
    let dots = r##"<path fill="#0072b2" d="##;
    assert!(svg(100).contains(dots) && !svg(101).contains(dots));

    let band = r##"fill="#0072b2" fill-opacity"##;
    let points = [0.0, 1.0].map(|x| Point::new(x, x).with_band(x - 1.0, x + 1.0));
    let banded = Plot::lines("", "", "", vec![Curve::new("", points)]).to_svg();
    assert!(banded.contains(band) && !svg(2).contains(band));
}
