// Work at the sizes, layouts and dtypes that choose between kernels. It is planned and compiled, never run.
import type { Context, Dtype, Tensor } from "treadle";

/** A stored tensor with any contents. */
export type Make = (dtype: Dtype, ...shape: number[]) => Tensor;
type Workload = (make: Make, context: Context) => Iterable<Tensor | Tensor[]>;

const INTEGERS = ["int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"] as const;
const FLOATS = ["float16", "bfloat16", "float32", "float64"] as const;
const COMPLEX = ["complex64", "complex128"] as const;
const QUANTIZED = ["q4_0", "q4_1", "q5_0", "q5_1", "q8_0", "q2_k", "q3_k", "q4_k", "q5_k", "q6_k"] as const;
const ALL = ["bool", ...INTEGERS, ...FLOATS, ...COMPLEX] as const;
/** One of each way to store and to compute. */
const KINDS = [
  "bool",
  "int8",
  "uint32",
  "int64",
  "float16",
  "bfloat16",
  "float32",
  "float64",
  ...COMPLEX,
] as const;
const FACTORED = ["float32", "float64", ...COMPLEX] as const;

const UNARY =
  `abs negative sign signbit square sqrt reciprocal exp expm1 log log2 log10 log1p sin cos tan asin acos
  atan sinh cosh tanh asinh acosh atanh floor ceil round trunc isnan isinf isfinite real imag conj bitwiseInvert
  logicalNot rsqrt exp2 erf erfc sigmoid`.split(/\s+/) as "abs"[];
const BINARY =
  `add subtract multiply divide floorDivide remainder pow maximum minimum atan2 hypot copysign nextafter
  logaddexp equal notEqual less lessEqual bitwiseAnd bitwiseOr bitwiseXor bitwiseLeftShift bitwiseRightShift
  logicalXor`.split(/\s+/) as "add"[];

function* ifDefined(operation: () => Tensor): Iterable<Tensor> {
  try {
    yield operation();
  } catch (error) {
    if ((error as Error).name !== "DtypeError") throw error;
  }
}

/** The math library does not depend on the tuning. */
export const scalarFunctions: Workload = function* (make) {
  for (const dtype of ALL) {
    const [a, b] = [make(dtype, 100), make(dtype, 100)];
    yield UNARY.flatMap((name) => [...ifDefined(() => a[name]())]);
    yield BINARY.flatMap((name) => [...ifDefined(() => a[name](b))]);
    yield ALL.map((to) => a.astype(to));
  }
};

export const workloads: Record<string, Workload> = {
  *maps(make, context) {
    for (const dtype of KINDS)
      for (const length of [9, 512, 515]) {
        const x = make(dtype, length, length);
        yield x.add(make(dtype, length));
        yield x.transpose().multiply(x);
        yield context.concat([x, x.flip()]).pad(1, 2, "reflect");
      }
    for (const dtype of QUANTIZED) yield make(dtype, 512, 512).astype("float32");
    for (const dtype of ["q8_0", "q4_0"] as const) yield make("float32", 512, 512).quantize(dtype);
    for (const dtype of FLOATS) yield context.randomNormal(1, 0, [512, 512], dtype);
  },

  *reductions(make) {
    const shapes = [
      [3, 5],
      [4096, 8],
      [512, 100],
      [64, 4096],
      [8, 50257],
      [1, 1 << 20],
    ];
    for (const shape of shapes) {
      for (const dtype of KINDS) yield [0, 1].map((axis) => make(dtype, ...shape).sum(axis));
      for (const dtype of ["uint8", "float32", "float64"] as const) yield make(dtype, ...shape).argmax(1);
      for (const dtype of ["float16", "float32"] as const) {
        yield make(dtype, ...shape).softmax();
        yield make(dtype, ...shape).softmax(0);
        yield make(dtype, ...shape).layerNorm();
      }
    }
  },

  *matmul(make) {
    const sizes = [
      [3, 4, 5],
      [70, 131, 67],
      [768, 256, 1024],
      [2048, 64, 2048],
      [4096, 64, 4096],
      [1, 2048, 8192],
      [1, 777, 76],
      [7, 331, 77],
      [77, 300, 3],
      [1, 20000, 9],
      [64, 16384, 64],
    ] as const;
    for (const [rows, depth, columns] of sizes)
      for (const dtype of ["bool", "int64", "float16", "float32", "float64", "complex64"] as const) {
        if (depth * columns > 1 << 22 && dtype !== "float16") continue;
        yield make(dtype, rows, depth).matmul(make(dtype, depth, columns));
        yield make(dtype, rows, depth).linear(make(dtype, columns, depth), make(dtype, columns));
        if (dtype === "float32")
          yield make(dtype, depth, rows)
            .transpose()
            .matmul(make(dtype, depth, columns));
      }
    yield make("float32", 1001, 4, 4).matmul(make("float32", 1001, 4, 4));
    yield make("complex128", 512, 512).matmul(make("complex128", 512, 512));
    for (const dtype of QUANTIZED)
      for (const rows of [1, 4, 512]) yield make("float32", rows, 2048).linear(make(dtype, 4096, 2048));
    const normed = () => make("float32", 1, 2048).rmsNorm([-1], make("float32", 2048), 1e-5);
    for (const dtype of [...QUANTIZED, "float16"] as const) yield normed().linear(make(dtype, 8192, 2048));
  },

  *attention(make) {
    for (const dtype of ["float16", "float32", "float64"] as const)
      for (const [rows, keys, features] of [
        [1, 100, 64],
        [1, 4096, 128],
        [19, 301, 22],
        [512, 512, 64],
        [512, 512, 128],
        [512, 512, 256],
      ] as const) {
        const [queries, cache] = [make(dtype, 8, rows, features), make(dtype, 2, keys, features)];
        yield queries.attention(cache, cache, { causal: true, position: make("int32", 1) });
        yield queries.attention(cache, cache, {
          mask: make(dtype === "float32" ? dtype : "bool", rows, keys),
        });
      }
  },

  *vision(make) {
    for (const [batch, channels, side, outputs, kernel] of [
      [1, 3, 9, 4, 3],
      [8, 3, 224, 64, 7],
      [16, 64, 56, 64, 3],
      [1, 512, 7, 512, 3],
      [8, 256, 14, 512, 1],
    ] as const) {
      const x = make("float32", batch, channels, side, side);
      yield x
        .conv2d(make("float32", outputs, channels, kernel, kernel), make("float32", outputs), { same: true })
        .relu();
      yield x.maxPool2dWithIndices({ kernel: 3, stride: 2 });
      yield x.resizeBilinear(20, 30);
    }
  },

  *ordering(make) {
    for (const dtype of KINDS)
      for (const shape of [[50], [300, 300], [1 << 19]]) {
        const x = make(dtype, ...shape);
        yield [x.sort(), x.argsort(0, true)];
        yield [x.cumulativeSum(), x.cumulativeMax(0)];
        yield x.reshape(-1).searchsorted(x);
      }
  },

  *indexing(make) {
    for (const dtype of KINDS)
      for (const length of [10, 100_000]) {
        const [x, indices] = [make(dtype, length, 4), make("int64", length)];
        yield x.take(indices);
        for (const mode of ["set", "add"] as const) yield x.scatter([indices], 0, x, mode);
        yield x.nonzeroPadded(length);
      }
    yield make("int32", 100_000).uniquePadded(10);
  },

  *fft(make) {
    for (const dtype of FACTORED)
      for (const length of [8, 60, 97, 1024, 4096, 3000, 1 << 16]) yield make(dtype, 16, length).fft();
  },

  *linalg(make) {
    for (const dtype of FACTORED)
      for (const [batch, side] of [
        [1000, 3],
        [1000, 8],
        [2, 24],
        [1, 100],
      ] as const) {
        const x = make(dtype, batch, side, side);
        yield* [x.solve(x), x.det(), x.cholesky(), x.qr(), x.eigh(), x.svd()];
      }
  },

  *custom(make, context) {
    for (const dtype of ["bool", "int8", "float16", "float32", "complex64"] as const) {
      const x = make(dtype, 300, 300);
      yield context.expression("x0", [x]);
      const wgsl = "fn element(index: u32) { store_y(index, load_x_at(index, 1)); }";
      for (const flags of [[], ["storedOnce"]] as const)
        yield context.custom({ wgsl, inputs: { x }, outputs: { y: { dtype, shape: 300, flags } } }).y;
    }
    const wgsl = "@compute @workgroup_size(64) fn main() { atomic_add_y(0, SUBGROUPS); }";
    yield context.custom({ wgsl, outputs: { y: { dtype: "uint32", shape: 1, flags: ["atomic"] } }, grid: 1 })
      .y;
  },
};
