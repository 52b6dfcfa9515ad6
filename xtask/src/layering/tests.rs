use super::*;

fn dependency(name: &str, features: &[&str]) -> Dependency {
    let features = features.iter().map(|&feature| feature.to_owned()).collect();
    Dependency { name: name.to_owned(), features, ..Dependency::default() }
}

fn package(name: &str, dependencies: &[&str]) -> Package {
    let dependencies = dependencies.iter().map(|name| dependency(name, &[])).collect();
    Package {
        name: name.to_owned(),
        version: String::new(),
        dependencies,
        features: Default::default(),
    }
}

impl Package {
    fn using(mut self, dependency: Dependency) -> Self {
        self.dependencies.push(dependency);
        self
    }

    fn feature(mut self, name: &str, implies: &[&str]) -> Self {
        let implies = implies.iter().map(|&feature| feature.to_owned()).collect();
        self.features.insert(name.to_owned(), implies);
        self
    }

    fn backends(self, implies: &[&str]) -> Self {
        BACKENDS.iter().fold(self, |package, backend| package.feature(backend, implies))
    }
}

fn nn() -> Package {
    package("stoke-nn", &["burn", "serde", "stoke-backend", "stoke-rng"]).backends(&[])
}

fn ckpt() -> Package {
    package("stoke-ckpt", &[])
        .using(Dependency { optional: true, ..dependency("stoke-backend", &[]) })
        .feature("tensor", &["dep:stoke-backend"])
        .backends(&["tensor"])
}

#[test]
fn packages_within_the_rules_pass() {
    let for_tests = Dependency { kind: Some("dev".into()), ..dependency("stoke-optim", &["flex"]) };
    let packages = [
        nn().using(for_tests),
        ckpt(),
        package("stoke-spaces", &["stoke-rng"]),
        package("stoke-log", &["stoke-files"]),
        package("stoke-cli", &["stoke-agents"]).backends(&[]).feature("default", &["flex"]),
    ];
    check(&packages).unwrap();
}

#[test]
fn each_kind_of_violation_is_caught() {
    let cases = [
        (package("stoke-utils", &[]), "has no rule"),
        (nn().using(dependency("stoke-optim", &[])), "may not use stoke-optim"),
        (nn().using(dependency("stoke-utils", &[])), "may not use stoke-utils"),
        (package("stoke-train", &["stoke-cli"]).backends(&[]), "may not use stoke-cli"),
        (package("stoke-envs", &["burn-tensor"]), "may not use Burn, but does through burn-tensor"),
        (
            package("stoke-log", &[]).using(dependency("stoke-metrics", &["tensor"])),
            "may not use Burn, but does through stoke-metrics",
        ),
        (
            package("stoke-log", &["stoke-metrics"]).feature("weights", &["stoke-metrics/tensor"]),
            "may not turn on stoke-metrics/tensor in a feature",
        ),
        (package("stoke-metrics", &["burn"]), "must make burn optional"),
        (package("stoke-ckpt", &["stoke-backend"]), "must make stoke-backend optional"),
        (ckpt().feature("tch", &[]), "has a feature tch that does not imply tensor"),
        (ckpt().feature("default", &["tensor"]), "may not turn on tensor by default"),
        (
            nn().feature("default", &["fast"]).feature("fast", &["flex"]),
            "may not turn on flex by default",
        ),
        (nn().using(dependency("burn", &["wgpu"])), "always turns on a backend of burn"),
        (
            package("stoke-optim", &["burn"])
                .feature("flex", &[])
                .feature("wgpu", &[])
                .feature("tch", &[]),
            "lacks the feature cuda",
        ),
    ];
    for (package, expected) in cases {
        assert_eq!(violations(&package), [expected]);
        let expected = format!("{} {expected}", package.name);
        assert!(check(&[nn(), package]).unwrap_err().to_string().ends_with(&expected));
    }
}
