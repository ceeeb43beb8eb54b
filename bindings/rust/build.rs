//! Compiles Treadle's C, without a WebGPU implementation of its own: `src/device` is that.

use std::error::Error;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{env, fs};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// The files below `folder` that have this extension, in order. A folder with a CMakeLists.txt is a library of its own.
fn files(folder: &Path, extension: &str) -> Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if path.is_dir() && !path.join("CMakeLists.txt").exists() {
            found.extend(files(&path, extension)?);
        } else if path.extension().is_some_and(|own| own == extension) {
            found.push(path);
        }
    }
    found.sort();
    Ok(found)
}

/// As cmake/EmbedWgsl.cmake does.
fn embed_wgsl(source: &Path) -> Result<PathBuf> {
    let (mut arrays, mut rows) = (String::new(), String::new());
    for (number, path) in files(source, "wgsl")?.iter().enumerate() {
        let key = path.strip_prefix(source)?.to_string_lossy().replace('\\', "/");
        let is_comment = |line: &str| line.trim_start().starts_with("//") && !line.trim_start().starts_with("//!");
        writeln!(arrays, "static const unsigned char text{number}[] = {{")?;
        for line in fs::read_to_string(path)?.trim().lines().filter(|line| !is_comment(line)) {
            line.bytes().try_for_each(|byte| write!(arrays, "{byte},"))?;
            arrays += "10,\n";
        }
        arrays += "0};\n";
        writeln!(rows, "{{\"{}\", (const char *)text{number}}},", key.trim_start_matches("wgsl/"))?;
    }
    let path = PathBuf::from(env::var("OUT_DIR")?).join("wgsl_files.c");
    let table = format!("const tdi_wgsl_file tdi_wgsl_files[] = {{\n{rows}{{0, 0}}}};\n");
    fs::write(&path, format!("#include \"wgsl/library.h\"\n{arrays}{table}"))?;
    Ok(path)
}

/// Adds a folder of src/, and gives the lines that link the system's libraries that it needs.
#[cfg(feature = "files")]
fn add_library(build: &mut cc::Build, folder: &Path, needs: &[&str]) -> Result<Vec<String>> {
    let mut links = Vec::new();
    for name in needs {
        let found = pkg_config::Config::new().cargo_metadata(false).probe(name)?;
        links.extend(found.link_paths.iter().map(|path| format!("cargo::rustc-link-search={}", path.display())));
        links.extend(found.libs.iter().map(|name| format!("cargo::rustc-link-lib={name}")));
        build.includes(found.include_paths);
    }
    build.files(files(folder, "c")?);
    Ok(links)
}

fn main() -> Result<()> {
    // A checkout that could not make the links in `core`, as on Windows, has the folders themselves.
    let root = Path::new(if Path::new("core/src").is_dir() { "core" } else { "../.." });
    let (source, include) = (root.join("src"), root.join("include"));
    println!("cargo::rerun-if-changed={}", source.display());
    println!("cargo::rerun-if-changed={}", include.display());

    let mut build = cc::Build::new();
    if build.get_compiler().is_like_msvc() && !build.get_compiler().is_like_clang_cl() {
        // The C uses GNU built-ins.
        build.compiler("clang");
    }
    let is_other_device =
        |path: &PathBuf| ["gpu/web", "gpu/webgpu"].iter().any(|own| path.starts_with(source.join(own)));
    build.files(files(&source, "c")?.into_iter().filter(|path| !is_other_device(path))).file(embed_wgsl(&source)?);
    let mut links = Vec::new();
    #[cfg(feature = "files")]
    links.extend(add_library(&mut build, &source.join("io"), &["jansson", "libzip"])?);
    // Debian's Oniguruma exports a regcomp, which must not come before the C library's.
    if cfg!(feature = "llm") && std::env::var("CARGO_CFG_TARGET_OS")? == "linux" {
        links.push("cargo::rustc-link-lib=c".to_owned());
    }
    #[cfg(feature = "llm")]
    links.extend(add_library(
        build.define("HAS_CURL", None),
        &source.join("llm"),
        &["oniguruma", "libutf8proc", "libcurl"],
    )?);
    if cfg!(feature = "onnx") {
        build.files(files(&source.join("onnx"), "c")?);
        links.push("cargo::rustc-link-lib=protobuf-nanopb".to_owned());
    }
    // Contraction would make the CPU backend's results depend on the compiler and the processor. A debug build of
    // the application should not slow the planner down.
    build.includes([&source, &include]).define("TD_CORE_ONLY", None).std("gnu11").flag("-ffp-contract=off");
    build.opt_level(2).debug(false).warnings(false).try_compile("treadle")?;
    // A library comes after the one that uses it.
    links.iter().for_each(|line| println!("{line}"));
    Ok(())
}
