// What the headers cannot say about JavaScript's forms of their functions. Any function that is not named
// here becomes a method: of Tensor if it takes a tensor first, and else of Context.

/** Exported, and wrapped by code in src/. */
export const BY_HAND = `
  version dtype_size dtype_block promote_types context_create context_destroy context_info context_stats
  poll scope_begin scope_end retain release check dtype_of shape strides offset is_variable eval compile
  from_reader from_lender read_async write record program_run program_encode program_check program_replace_texture program_destroy context_probe scalar scalar_int scalar_uint
  scalar_complex custom expression export to_new_buffer describe_storage text_string text_destroy profile_begin
  profile_end_async profile_get profile_table profile_trace profile_destroy unstack meshgrid
  optimizer_defaults slice einsum_labels poison`
  .trim()
  .split(/\s+/);

/** Beside those whose comment says "Native only": what waits, and what JavaScript has in another way. */
export const LEFT_OUT: Record<string, string> = {
  status_name: "error.status",
  dtype_name: "dtypes are names",
  dtype_from_name: "dtypes are names",
  detach: "tensor.keep()",
  context_of: "tensor.context",
  rank: "tensor.rank",
  profile_count: "profile.entries",
  size: "tensor.size",
  dim: "tensor.shape",
  from_host: "context.tensor()",
  from_host_strided: "context.tensor().asStrided()",
  row_major: "tensor.strides",
  column_major: "tensor.strides",
  to_context: "tensor.toContext()",
  value_and_grad: "valueAndGrad()",
  context_lend: "context.device",
  context_report_loss: "device.lost tells it",
};

/** Methods that are not named as the C function is. */
export const RENAMED: Record<string, string> = {
  context_trim: "trim",
  context_set_budget: "setBudget",
  context_set_label: "setLabel",
  context_wgsl: "wgsl",
  import: "importBuffer",
};

/** Their extra results are seldom wanted, so those come from a second method, NAMEWithIndices. */
export const INDICES_APART = ["max_pool1d", "max_pool2d"];

/** What the first result is called, of functions that give several. */
export const FIRST_RESULT: Record<string, string> = {
  slogdet: "sign",
  qr: "q",
  eigh: "eigenvalues",
  svd: "u",
  nonzero_padded: "coordinates",
};

/** The results of an asynchronous form that has more than one. */
export const ASYNC_RESULTS: Record<string, string[]> = {
  unique: ["values", "indices", "inverse", "counts"],
};

/**
 * Defaults, the first match of "function.parameter" winning. Parameters that have one move to the end.
 * They are NumPy's or PyTorch's, except that new tensors are 32 bits wide, which is what GPUs are fast at.
 */
export const DEFAULTS: [RegExp, unknown][] = [
  [/^(zeros|ones|full|eye|arange|linspace|r?fftfreq|random_(uniform|normal))\.dtype/, "float32"],
  [/^(iota|arange_int|random_integers)\.dtype/, "int32"],
  [/^random_bits\.dtype/, "uint32"],
  [/^(cumulative_\w+|trace)\.dtype/, null],
  [/^(layer|rms)_norm\.axes/, -1],
  [/^(permute|index|scatter|tensordot)\.\w*axes/, undefined],
  [/\.axes$/, null],
  [/^(concat|stack|take|repeat\w*|expand_dims)\.axis/, 0],
  [/^(select|assign_at|scatter_along_axis)\.axis/, undefined],
  [/\.axis$/, -1],
  [/^(i?[rh]?fft)\.length/, -1],
  [/\.lengths$/, []],
  [/fft\w*\.norm$/, "backward"],
  [/^matrix_norm\.norm/, "frobenius"],
  [/^vector_norm\.order/, 2],
  [/^(diff\.order|\w+\.(step|spacing))$/, 1],
  [/\.(endpoint|largest|full_matrices)$/, true],
  [/\.(diagonal|offset|correction|mip_level|layer|byte_offset|keep_bytes)$/, 0],
  [/\.epsilon$/, 1e-5],
  [/^pad\.mode/, "constant"],
  [/^scatter\w*\.mode/, "set"],
  [/\.pairs$/, "halves"],
  [/\.reduction$/, "mean"],
  [/^huber_loss\.delta/, 1],
  [/^schedule\.dtype/, null],
  [/^(convolve|correlate)\.mode/, "full"],
  [/quantile\.method$/, "linear"],
  [/^lstsq\.rcond/, -1],
  [/^grid_sample\.mode/, "linear"],
  [/^grid_sample\.padding/, "zeros"],
  [/\.momentum$/, 0.1],
  [/^((bincount|histogram)\.weights|interp\.(left|right)|batch_norm_training\.weight)$/, null],
  [/^(conv\w+|attention|cross_entropy|nll_loss|resample)\.desc/, {}],
  [
    /^(pad\.value|\w+_norm\.(weight|mean|variance)|binary_cross\w+\.\w*weight|\w+\.(bias|rtol|prepend|append|label))$/,
    null,
  ],
];

/** Fields that hold bits, and the enum that names those. */
export const BITS: Record<string, string> = {
  "td_context_desc.flags": "td_context_flag",
  "td_device_info.features": "td_feature",
  "td_kernel_output.flags": "td_output_flag",
};

/** Fields that mean nothing to JavaScript. */
export const HIDDEN =
  /^(struct_size|context|reserved|allocator|instance|adapter|queue|lock|lock_user|adapter_name|graphics_api|custom_device)$/;

/** The structs that code in src/ reads or writes. */
export const STRUCTS = `td_error td_context_desc td_device_info td_stats td_buffer_view td_kernel_desc
  td_storage_info td_profile_entry td_scope td_optimizer_desc`.split(/\s+/);

/** What the binding calls beyond the public API. */
export const OTHER_EXPORTS = ["calloc", "malloc", "free", "tdi_wgsl_user_line"];
