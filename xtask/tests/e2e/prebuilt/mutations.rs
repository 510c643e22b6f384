//! After any change, the result equals a source build's or is an error.

use std::fs;

use super::*;

const SEED: u64 = 17;
const COMBINATION_COUNT: usize = 6;

#[derive(Clone, Copy, Debug)]
enum Mutation {
    /// Replaces text in a file, or creates the file if the old text is empty.
    Edit(&'static str, &'static str, &'static str),
    Variable(&'static str, &'static str),
    TruncateStored(&'static str),
    FlipStoredBit(&'static str),
    RemoveStored(&'static str),
}

use Mutation::*;

/// Each with a part of the expected error.
const DIFFERENCES: [(Mutation, &str); 16] = [
    (Edit("kernels/k.cu", "+ OFFSET", "+ 1 + OFFSET"), "k.cu has changed"),
    (Edit("include/value.h", "100", "101"), "value.h has changed"),
    (Edit("kernels/value.h", "", "#define VALUE 7\n"), "kernels/value.h is new"),
    (Edit("include/optional.h", "", "#define OPTIONAL 3\n"), "optional.h is new"),
    (Edit("include/stdio.h", "", "#include_next <stdio.h>\n"), "stdio.h is new"),
    (
        Edit("kernels/other.cu", "", "\n"),
        r#"has "./kernels/other.cu in module other" in "sources""#,
    ),
    (
        Variable("OFFSET", "5"),
        r#"has "define OFFSET=5" in "host", where the variant has "define OFFSET=0""#,
    ),
    (
        Variable("GPU_BUILD_ARCHS", "compute_90"),
        "is needed for compute_90, but the variant has compute_80",
    ),
    (Variable("CXXFLAGS", "-O2 -DNDEBUG"), "CXXFLAGS adds `-DNDEBUG`"),
    (Variable("NVCC_APPEND_FLAGS", "--use_fast_math"), "NVCC_APPEND_FLAGS adds `--use_fast_math`"),
    (TruncateStored("library.a"), "library.a is corrupt"),
    (FlipStoredBit("library.a"), "library.a is corrupt"),
    (FlipStoredBit("manifest.json"), "manifest.json is corrupt"),
    (FlipStoredBit("prebuilt.json"), "prebuilt.json is corrupt"),
    (RemoveStored("library.a"), "library.a is missing"),
    (RemoveStored("prebuilt.json"), "prebuilt.json is missing"),
];

const NEUTRAL_CHANGES: [Mutation; 6] = [
    Edit("kernels/k.cu", "\n", "\r\n"),
    Edit("include/value.h", "\n", "\r\n"),
    Edit("include/unused.h", "", "#error unused\n"),
    Variable("CXXFLAGS", "-O2 -march=x86-64-v2 -fstack-protector-strong -D_FORTIFY_SOURCE=2 -Wall"),
    Variable("NVCC_APPEND_FLAGS", "-allow-unsupported-compiler"),
    Variable("GPU_BUILD_ARCHS", "compute_80"),
];

/// Applies mutations to a package, and undoes them.
struct Mutator<'a> {
    package: &'a Package,
    variant: PathBuf,
    original_files: Vec<(PathBuf, Option<Vec<u8>>)>,
    variables: Vec<(&'static str, &'static str)>,
}

impl Mutator<'_> {
    fn apply_mutation(&mut self, mutation: Mutation, rng: &mut SeededRng) -> Result<()> {
        let path = match mutation {
            Variable(name, value) => {
                self.variables.push((name, value));
                return Ok(());
            }
            Edit(path, ..) => self.package.root.join(path),
            TruncateStored(name) | FlipStoredBit(name) | RemoveStored(name) => {
                self.variant.join(name)
            }
        };
        let original = fs::read(&path).ok();
        self.original_files.push((path.clone(), original.clone()));
        let mut bytes = original.unwrap_or_default();
        match mutation {
            Edit(_, "", text) => bytes = text.into(),
            Edit(_, old, new) => bytes = String::from_utf8(bytes)?.replace(old, new).into(),
            _ if bytes.is_empty() => return Ok(()),
            TruncateStored(_) => bytes.truncate(rng.generate_below(bytes.len())),
            FlipStoredBit(_) => {
                let index = rng.generate_below(bytes.len());
                bytes[index] ^= 1;
            }
            RemoveStored(_) | Variable(..) => return Ok(fs::remove_file(path)?),
        }
        Ok(fs::write(path, bytes)?)
    }

    fn undo_mutations(&mut self) -> Result<()> {
        self.variables.clear();
        while let Some((path, bytes)) = self.original_files.pop() {
            match bytes {
                Some(bytes) => fs::write(path, bytes)?,
                None if path.exists() => fs::remove_file(path)?,
                None => {}
            }
        }
        Ok(())
    }

    fn prepare_build(&self) -> CargoCommand {
        let add_variable =
            |cargo: CargoCommand, (name, value): &(&str, &str)| cargo.env(name, value);
        self.variables.iter().fold(self.package.prepare_cargo("build"), add_variable)
    }
}

#[test]
fn mutated_build_equals_source_build_or_names_difference() -> Result<()> {
    let package = create_prebuilt_package("prebuilt-mutations", "compute_80")?;
    let original_fatbin = read_fatbin(&prepare_write(&package).expect_success()?)?;
    let variant = list_variants(&package)?.remove(0);
    let mut mutator =
        Mutator { package: &package, variant, original_files: Vec::new(), variables: Vec::new() };
    let rng = &mut SeededRng(SEED);

    // Each follows a successful build, so cargo must also detect the change.
    for (mutation, expected) in DIFFERENCES {
        mutator.apply_mutation(*rng.choose_element(&NEUTRAL_CHANGES), rng)?;
        let build = remove_compilers(mutator.prepare_build()).expect_success()?;
        assert!(read_fatbin(&build)? == original_fatbin);
        mutator.apply_mutation(mutation, rng)?;
        let stderr = remove_compilers(mutator.prepare_build()).expect_failure()?;
        assert_contains(&stderr, expected);
        assert_contains(&stderr, "NVCC names /missing");
        mutator.undo_mutations()?;
    }

    for _ in 0..COMBINATION_COUNT {
        let mutations = [
            *rng.choose_element(&NEUTRAL_CHANGES),
            rng.choose_element(&DIFFERENCES).0,
            rng.choose_element(&DIFFERENCES).0,
        ];
        for mutation in mutations {
            mutator.apply_mutation(mutation, rng)?;
        }
        let actual = read_fatbin(&mutator.prepare_build().expect_success()?)?;
        let source_build =
            mutator.prepare_build().env("GPU_BUILD_PREBUILT", "off").expect_success()?;
        assert!(actual == read_fatbin(&source_build)?, "{mutations:?}");
        mutator.undo_mutations()?;
    }
    Ok(())
}

#[test]
fn option_scopes_modules_and_absolute_includes_are_compared() -> Result<()> {
    let package = Package::new("prebuilt-scopes")?;
    package.write_file("src/main.rs", "fn main() {}")?;
    let header = package.write_file("detail/config.h", "")?;
    package.write_file("k.cu", format!("#include {header:?}\n"))?;
    package.write_file("host.cpp", "")?;
    package.write_build_script(
        r#"println!("cargo::rerun-if-env-changed=CHANGE");
        let change = std::env::var("CHANGE").unwrap_or_default();
        let mut build = Build::new();
        build.arch("compute_80").prebuilt_dir("prebuilt");
        if change == "scope" {
            build.file_with("k.cu", |file| file.define("N", "1"));
        } else {
            build.file_with("k.cu", |file| file.host(|host| host.define("N", "1")));
        }
        build.file_with("host.cpp", |file| file.module("a").define("N", &*change.replace("scope", "")));
        build.file_with("host.cpp", |file| file.module("b")).compile("kernels");"#,
    )?;
    prepare_write(&package).expect_success()?;
    let get_error = |change| {
        remove_compilers(package.prepare_cargo("build")).env("CHANGE", change).expect_failure()
    };
    assert_contains(&get_error("scope")?, r#"whether its options apply to "compute_80""#);
    assert_contains(&get_error("2")?, r#"./host.cpp in module a as c++ has "define N=2""#);
    fs::write(header, "int value;")?;
    assert_contains(&get_error("")?, "detail/config.h has changed");
    Ok(())
}
