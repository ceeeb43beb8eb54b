//! Compiled pipelines, kept on disk between runs. A cache that cannot be read or written is no error.

use std::hash::{DefaultHasher, Hasher};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, Ordering};
use std::{env, fs, io};

/// A cache only grows, so one that has passed this starts again.
const MOST_BYTES: usize = 64 << 20;

/// Saves itself when its device closes.
pub struct Cache {
    cache: wgpu::PipelineCache,
    path: PathBuf,
    loaded_bytes: usize,
}

fn folder() -> Option<PathBuf> {
    let setting = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    if let Some(chosen) = setting("TREADLE_CACHE") {
        return (chosen != Path::new("off")).then_some(chosen);
    }
    let caches = setting("XDG_CACHE_HOME").or_else(|| setting("LOCALAPPDATA"));
    Some(caches.or_else(|| Some(setting("HOME")?.join(".cache")))?.join("treadle"))
}

/// A graphics driver trusts a cache's contents, and may crash on a damaged one.
fn checksum(data: &[u8]) -> [u8; 8] {
    let mut hasher = DefaultHasher::new();
    hasher.write(data);
    hasher.finish().to_le_bytes()
}

fn load(path: &Path) -> Option<Vec<u8>> {
    let mut data = fs::read(path).ok()?;
    let sum = data.split_off(data.len().checked_sub(8)?);
    (sum == checksum(&data)).then_some(data)
}

/// Other processes and contexts may be saving too, so each renames a whole file into place.
fn save(path: &Path, data: &[u8]) -> io::Result<()> {
    static SAVES: AtomicU32 = AtomicU32::new(0);
    if data.len() > MOST_BYTES {
        return fs::remove_file(path);
    }
    path.parent().map(fs::create_dir_all).transpose()?;
    let draft = path.with_extension(format!("{}-{}", std::process::id(), SAVES.fetch_add(1, Ordering::Relaxed)));
    fs::write(&draft, [data, &checksum(data)].concat())
        .and_then(|()| fs::rename(&draft, path))
        .inspect_err(|_| drop(fs::remove_file(&draft)))
}

impl Cache {
    pub fn open(adapter: &wgpu::Adapter, device: &wgpu::Device) -> Option<Self> {
        if !device.features().contains(wgpu::Features::PIPELINE_CACHE) {
            return None;
        }
        let path = folder()?.join(wgpu::util::pipeline_cache_key(&adapter.get_info())?);
        let data = load(&path);
        let descriptor = wgpu::PipelineCacheDescriptor { label: None, data: data.as_deref(), fallback: true };
        // SAFETY: the data is what `get_data` gave. With `fallback`, wgpu drops that of another driver.
        let cache = unsafe { device.create_pipeline_cache(&descriptor) };
        Some(Self { cache, path, loaded_bytes: data.map_or(0, |data| data.len()) })
    }
}

impl AsRef<wgpu::PipelineCache> for Cache {
    fn as_ref(&self) -> &wgpu::PipelineCache {
        &self.cache
    }
}

impl Drop for Cache {
    fn drop(&mut self) {
        if let Some(data) = self.cache.get_data().filter(|data| data.len() != self.loaded_bytes) {
            let _ = save(&self.path, &data);
        }
    }
}
