//! Bind groups, and command lists encoded and submitted.

use std::sync::atomic::Ordering;

use super::pipelines::Pipeline;
use super::{Device, Encoder, Outcome, lock, object};
use crate::{sys, wgpu};

/// Commands that are encoded for one later submit, which takes them.
pub type Prepared = std::cell::Cell<Option<wgpu::CommandBuffer>>;

unsafe fn copy_texture(encoder: &mut wgpu::CommandEncoder, copy: &sys::td_texture_copy, buffer: &wgpu::Buffer) {
    let layout = wgpu::TexelCopyBufferLayout {
        offset: copy.offset,
        bytes_per_row: Some(copy.row_bytes),
        rows_per_image: Some(copy.height),
    };
    let rows = wgpu::TexelCopyBufferInfo { buffer, layout };
    let texels = wgpu::TexelCopyTextureInfo {
        texture: unsafe { object(copy.texture) },
        mip_level: copy.mip_level,
        origin: wgpu::Origin3d { x: 0, y: copy.first_row, z: copy.first_layer },
        aspect: if copy.depth_only { wgpu::TextureAspect::DepthOnly } else { wgpu::TextureAspect::All },
    };
    let extent = wgpu::Extent3d { width: copy.width, height: copy.height, depth_or_array_layers: copy.layers };
    if copy.to_texture {
        encoder.copy_buffer_to_texture(rows, texels, extent);
    } else {
        encoder.copy_texture_to_buffer(texels, rows, extent);
    }
}

unsafe fn transfer(encoder: &mut wgpu::CommandEncoder, command: &sys::td_command) {
    let &sys::td_command { first, source_offset, target_offset, size, .. } = command;
    unsafe {
        let second = object(command.second);
        match command.kind {
            sys::TD_COMMAND_COPY => {
                encoder.copy_buffer_to_buffer(object(first), source_offset, second, target_offset, size)
            }
            sys::TD_COMMAND_CLEAR => encoder.clear_buffer(second, target_offset, Some(size)),
            _ => copy_texture(encoder, object(first), second),
        }
    }
}

unsafe fn dispatch(pass: &mut wgpu::ComputePass, commands: &[sys::td_command]) -> Outcome<()> {
    let mut current = std::ptr::null_mut();
    for command in commands {
        if command.first != current {
            current = command.first;
            pass.set_pipeline(unsafe { object::<Pipeline>(current) }.wait()?);
        }
        pass.set_bind_group(0, unsafe { object::<wgpu::BindGroup>(command.second) }, &[command.uniform_offset]);
        let [x, y, z] = command.grid;
        pass.dispatch_workgroups(x, y, z);
    }
    Ok(())
}

fn depth_view(texture: &wgpu::Texture, entry: &sys::td_group_entry) -> wgpu::TextureView {
    texture.create_view(&wgpu::TextureViewDescriptor {
        dimension: Some(wgpu::TextureViewDimension::D2),
        aspect: wgpu::TextureAspect::DepthOnly,
        base_mip_level: entry.mip_level,
        mip_level_count: Some(1),
        base_array_layer: entry.layer,
        array_layer_count: Some(1),
        ..Default::default()
    })
}

// Each of these needs the handles in its arguments to be alive.
impl Device {
    pub(super) unsafe fn create_group(
        &self,
        pipeline: &Pipeline,
        entries: &[sys::td_group_entry],
    ) -> Outcome<wgpu::BindGroup> {
        self.scoped("bind", || {
            let view =
                entries.iter().find(|e| !e.texture.is_null()).map(|e| depth_view(unsafe { object(e.texture) }, e));
            let resource = |entry: &sys::td_group_entry| match &view {
                Some(view) if !entry.texture.is_null() => wgpu::BindingResource::TextureView(view),
                _ => wgpu::BindingResource::Buffer(wgpu::BufferBinding {
                    buffer: unsafe { object(entry.buffer) },
                    offset: entry.offset,
                    size: wgpu::BufferSize::new(entry.size),
                }),
            };
            let entries: Vec<_> = (0..)
                .zip(entries)
                .map(|(binding, e)| wgpu::BindGroupEntry { binding, resource: resource(e) })
                .collect();
            let layout = &pipeline.group_layout;
            self.device.create_bind_group(&wgpu::BindGroupDescriptor { label: None, layout, entries: &entries })
        })
    }

    unsafe fn encode(&self, encoder: &mut wgpu::CommandEncoder, list: &sys::td_command_list) -> Outcome<()> {
        let commands = unsafe { std::slice::from_raw_parts(list.commands, list.count) };
        let label = unsafe { super::text(list.label) };
        let queries = (!list.timestamps.is_null()).then(|| {
            self.timestamps.get_or_init(|| {
                let (ty, count) = (wgpu::QueryType::Timestamp, 2 * sys::TD_MAX_TIMED as u32);
                self.device.create_query_set(&wgpu::QuerySetDescriptor { label: None, ty, count })
            })
        });
        let is_dispatch = |command: &sys::td_command| command.kind == sys::TD_COMMAND_DISPATCH;
        let mut ticks = 0;
        // A timed dispatch has a pass of its own.
        for run in commands.chunk_by(|a, b| queries.is_none() && is_dispatch(a) && is_dispatch(b)) {
            if !is_dispatch(&run[0]) {
                unsafe { transfer(encoder, &run[0]) };
                continue;
            }
            let timestamp_writes = queries.map(|query_set| wgpu::ComputePassTimestampWrites {
                query_set,
                beginning_of_pass_write_index: Some(ticks),
                end_of_pass_write_index: Some(ticks + 1),
            });
            ticks += 2;
            let descriptor = wgpu::ComputePassDescriptor { label: label.as_deref(), timestamp_writes };
            unsafe { dispatch(&mut encoder.begin_compute_pass(&descriptor), run) }?;
        }
        if let Some(queries) = queries {
            encoder.resolve_query_set(queries, 0..ticks, unsafe { object(list.timestamps) }, 0);
        }
        Ok(())
    }

    pub(super) unsafe fn prepare(&self, list: &sys::td_command_list) -> Outcome<wgpu::CommandBuffer> {
        self.scoped("submit", || {
            let mut encoder = self.device.create_command_encoder(&Default::default());
            unsafe { self.encode(&mut encoder, list) }.map(|()| encoder.finish())
        })?
    }

    pub(super) fn submit(&self, commands: impl IntoIterator<Item = wgpu::CommandBuffer>) -> Outcome<()> {
        let index = self.scoped("submit", || self.queue.submit(commands))?;
        #[allow(clippy::useless_conversion, reason = "it is an Option only from wgpu 31 on")]
        let index = index.into();
        *lock(&self.last_submission) = index;
        self.check()
    }

    pub(super) unsafe fn submit_list(&self, list: &sys::td_command_list) -> Outcome<()> {
        if list.encoder.is_null() {
            let own = (list.count > 0).then(|| unsafe { self.prepare(list) }).transpose()?;
            let prepared = unsafe { list.prepared.cast::<Prepared>().as_ref() }.and_then(Prepared::take);
            return self.submit(own.into_iter().chain(prepared));
        }
        let encoder = unsafe { object::<Encoder>(list.encoder).lent.load(Ordering::Relaxed).as_mut() };
        match encoder {
            Some(encoder) if list.count > 0 => {
                self.scoped("program_encode", || unsafe { self.encode(encoder, list) })?
            }
            _ => Ok(()),
        }
    }
}
