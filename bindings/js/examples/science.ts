// examples/poisson.c and examples/tensor_network.c, in TypeScript.
import type { Context, Tensor } from "treadle";

/** The Laplacian of u = exp(sin x) cos 2y, on the periodic square [0, 2 pi)^2. */
export function poissonSource(context: Context, rows = 96, columns = 128): Tensor {
  return context.scope(() => {
    const x = context.iota([rows, 1], "float64").multiply((2 * Math.PI) / rows);
    const y = context.iota(columns, "float64").multiply((2 * Math.PI) / columns);
    const u = x.sin().exp().multiply(y.add(y).cos());
    return x.cos().square().subtract(x.sin().add(4)).multiply(u);
  });
}

/** The Laplacian multiplies the wave (k, l) by -(k^2 + l^2). This is the solution with mean zero. */
export function solvePoisson(source: Tensor): Tensor {
  const { context, shape } = source;
  const [rows = 1, columns = 1] = shape;
  return context.scope(() => {
    const k = context.fftfreq(rows, "float64", 1 / rows).expandDims(1);
    const l = context.rfftfreq(columns, "float64", 1 / columns);
    const squares = k.square().add(l.square());
    const gains = squares.where(squares.reciprocal().negative(), 0);
    return source.rfftn().multiply(gains).irfftn(shape);
  });
}

const SITES = 30;
const BOND = 6;
const SPIN = 2;

// Axes: the bond to the left, the spin, and the bond to the right.
function siteTensor(context: Context, state: number, site: number): Tensor {
  const [left, right] = [site === 0 ? 1 : BOND, site === SITES - 1 ? 1 : BOND];
  const values = Array.from({ length: left * SPIN * right }, (_, i) => {
    const phase = i * i * 0.37 + site + 0.05 * state * (i % 5);
    return { re: Math.cos(phase) / Math.sqrt(BOND * SPIN), im: Math.sin(phase) / Math.sqrt(BOND * SPIN) };
  });
  return context.tensor(values, [left, SPIN, right], "complex128");
}

/** The overlap of two matrix product states, which share the labels of their spins. */
export function overlap(context: Context): Tensor {
  return context.scope(() => {
    const tensors: Tensor[] = [];
    const labels: number[][] = [];
    for (const state of [0, 1])
      for (let site = 0; site < SITES; site++) {
        const tensor = siteTensor(context, state, site);
        const left = SITES + state * (SITES + 1) + site;
        tensors.push(state === 0 ? tensor.conj() : tensor);
        labels.push([left, site, left + 1]);
      }
    return context.einsumLabels(tensors, labels, []);
  });
}
