//! The application's buffers and textures.

use std::ffi::c_void;
use std::sync::Arc;

use crate::call::Call;
use crate::device::{object, usage_bits};
use crate::{Context, DType, Element, Error, Result, Tensor, sys, wgpu};

/// Where a tensor's elements lie in a buffer.
#[derive(Clone, Debug, Default, Eq, PartialEq)]
pub struct BufferLayout {
    /// The type of the elements.
    pub dtype: DType,
    /// The length of each axis.
    pub shape: Vec<usize>,
    /// In elements, of any sign. With none, the layout is row-major.
    pub strides: Vec<i64>,
    /// Of the element whose indices are all 0: any multiple of the element's size.
    pub byte_offset: u64,
}

/// A tensor's own buffer. It keeps the tensor alive, so the buffer holds the value for as long as this lasts, and
/// follows a variable.
#[derive(Clone, Debug)]
pub struct Export {
    /// Treadle reuses it once the tensor is gone.
    pub buffer: wgpu::Buffer,
    /// Where the tensor lies in it.
    pub layout: BufferLayout,
    /// From the layout's offset to the end of the furthest element.
    pub byte_size: u64,
    _tensor: Tensor,
}

impl Export {
    /// The bytes that hold the tensor, as `set_vertex_buffer` takes them.
    pub fn slice(&self) -> wgpu::BufferSlice<'_> {
        self.buffer.slice(self.layout.byte_offset..self.layout.byte_offset + self.byte_size)
    }
}

/// Which layers of a texture, or slices of a 3-D one.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Layers {
    /// One, by its number.
    One(u32),
    /// All, along the tensor's first axis.
    All,
}

impl Layers {
    fn to_raw(self) -> u32 {
        // No texture has that many, and one more would mean all.
        if let Self::One(layer) = self { layer.min(u32::MAX - 1) } else { u32::MAX }
    }
}

/// What the device table knows an object by.
pub(crate) fn handle<T, U>(object: &Arc<T>) -> *mut U {
    Arc::as_ptr(object).cast_mut().cast()
}

impl Context {
    /// A variable over the start of the application's buffer, row-major. Nothing is copied.
    ///
    /// The buffer needs the usage `STORAGE`. Ops read it when they are submitted, so [`flush`](Self::flush) what should
    /// see the old contents before you change them. While it is mapped or destroyed, work on it is an error.
    pub fn import<T: Element>(&self, buffer: &wgpu::Buffer, shape: &[usize]) -> Tensor {
        self.import_strided(buffer, &BufferLayout { dtype: T::DTYPE, shape: shape.to_vec(), ..Default::default() })
    }

    /// The same with any layout, such as one attribute of interleaved vertices. Imports of one buffer are views of
    /// one storage.
    pub fn import_strided(&self, buffer: &wgpu::Buffer, layout: &BufferLayout) -> Tensor {
        self.op(|call| {
            let buffer = self.sharing("import")?.buffers.find(buffer);
            let view = sys::td_buffer_view {
                struct_size: size_of::<sys::td_buffer_view>(),
                buffer: handle(&buffer),
                byte_offset: layout.byte_offset,
                dtype: layout.dtype as _,
                shape: call.dims(&layout.shape)?,
                strides: call.dims(&layout.strides)?,
                ..Default::default()
            };
            Ok(unsafe { sys::td_import(call.context(), &view) })
        })
    }

    /// The texels of one mip level, as (height, width, channels), or (height, width) for one channel. They are copied
    /// on the device: now, or in each run of a program that is being recorded. The texture needs the usage `COPY_SRC`.
    pub fn from_texture(&self, texture: &wgpu::Texture, mip_level: u32, layers: Layers) -> Tensor {
        self.op(|call| {
            let texture = self.sharing("from_texture")?.textures.find(texture);
            Ok(unsafe { sys::td_from_texture(call.context(), handle(&texture), mip_level, layers.to_raw()) })
        })
    }
}

fn optional_text(call: &Call, label: Option<&str>) -> Result<Option<std::ffi::CString>> {
    label.map(|label| call.text(label)).transpose()
}

impl Tensor {
    /// A packed copy whose buffer will have these usages too. Pending work is computed straight into it, and
    /// [`variable`](Self::variable) keeps the usages.
    pub fn with_usage(&self, usage: wgpu::BufferUsages, label: Option<&str>) -> Tensor {
        self.context().op(|call| {
            let label = optional_text(call, label)?;
            Ok(unsafe {
                sys::td_with_usage(
                    self.raw(),
                    usage_bits(usage),
                    label.as_ref().map_or(std::ptr::null(), |l| l.as_ptr()),
                )
            })
        })
    }

    /// Computes the tensor, flushes, and gives its own buffer. A pending tensor gets these usages; one whose buffer
    /// exists without them is an error.
    ///
    /// ```
    /// # use treadle::wgpu;
    /// # let context = treadle::Context::new()?;
    /// let positions = context.tensor(&[0.0f32; 9], &[3, 3]) + 1.0;
    /// let vertices = positions.export(wgpu::BufferUsages::VERTEX)?;
    /// assert_eq!(vertices.byte_size, 36); // pass.set_vertex_buffer(0, vertices.slice())
    /// # Ok::<(), treadle::Error>(())
    /// ```
    pub fn export(&self, usage: wgpu::BufferUsages) -> Result<Export> {
        let _call = self.context().call();
        let mut view = sys::td_buffer_view { struct_size: size_of::<sys::td_buffer_view>(), ..Default::default() };
        Error::catch(|error| unsafe { sys::td_export(self.raw(), usage_bits(usage), &raw mut view, error) })?;
        let buffer = unsafe { view.buffer.cast::<wgpu::Buffer>().as_ref() };
        Ok(Export {
            buffer: buffer.ok_or_else(|| Error::argument("export: a tensor without elements has no buffer"))?.clone(),
            layout: BufferLayout {
                dtype: self.dtype(),
                shape: view.shape.lengths(),
                strides: view.strides.listed().to_vec(),
                byte_offset: view.byte_offset,
            },
            byte_size: view.byte_size,
            _tensor: self.clone(),
        })
    }

    /// Copies the tensor, packed, into a new buffer with these usages and `COPY_DST`, and flushes.
    pub fn to_new_buffer(&self, usage: wgpu::BufferUsages, label: Option<&str>) -> Result<wgpu::Buffer> {
        let (call, device) = (self.context().call(), self.context().sharing("to_new_buffer")?);
        let label = optional_text(&call, label)?;
        let label = label.as_ref().map_or(std::ptr::null(), |label| label.as_ptr());
        let made =
            Error::catch_null(|error| unsafe { sys::td_to_new_buffer(self.raw(), usage_bits(usage), label, error) })?;
        unsafe {
            let buffer = object::<wgpu::Buffer>(made.cast::<c_void>()).clone();
            device.buffers.release(made.cast());
            Ok(buffer)
        }
    }

    /// Copies the tensor, packed, into the application's buffer, and flushes. The buffer needs the usage `COPY_DST` if
    /// offset and size are multiples of 4, or else `STORAGE`.
    pub fn to_buffer(&self, buffer: &wgpu::Buffer, byte_offset: u64) -> Result<()> {
        self.context().run(|_, error| {
            let buffer = self.context().sharing("to_buffer")?.buffers.find(buffer);
            Ok(unsafe { sys::td_to_buffer(self.raw(), handle(&buffer), byte_offset, error) })
        })
    }

    /// The reverse of [`Context::from_texture`], into a texture with the usage `COPY_DST`. For unorm formats, floats run
    /// from 0 to 1. Three channels, or one for grey, get an opaque alpha.
    pub fn to_texture(&self, texture: &wgpu::Texture, mip_level: u32, layers: Layers) -> Result<()> {
        self.context().run(|_, error| {
            let texture = self.context().sharing("to_texture")?.textures.find(texture);
            Ok(unsafe { sys::td_to_texture(self.raw(), handle(&texture), mip_level, layers.to_raw(), error) })
        })
    }
}
