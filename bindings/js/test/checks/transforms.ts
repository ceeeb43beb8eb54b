// The expected derivatives are worked out by hand, on values that float32 holds exactly.
import * as td from "treadle";
import { fails, same } from "./assert.js";
import type { Checks } from "./index.js";

const cube = (x: td.Tensor) => x.multiply(x).multiply(x).sum();

export const transforms: Checks = {
  async "a gradient has the structure of its argument, to any order"(context) {
    const [x, w] = [context.tensor([1, 2]), context.tensor([3, 4])];
    const loss = (model: { layers: td.Tensor[]; named: Map<string, td.Tensor> }, scale: number) =>
      context
        .stack([...model.layers, ...model.named.values()])
        .prod(0)
        .sum()
        .multiply(scale);
    const [value, gradient] = td.valueAndGrad(loss)({ layers: [x], named: new Map([["w", w]]) }, 2);
    same(
      [await value.item(), await gradient.layers[0]?.read(), await gradient.named.get("w")?.read()],
      [22, [6, 8], [2, 4]],
    );
    same(
      await td
        .grad((y: td.Tensor) => td.grad(cube)(y).sum())(x)
        .read(),
      [6, 12],
    );
    const paired = (a: td.Tensor, b: td.Tensor) =>
      [a.multiply(td.stopGradient(a)).multiply(b).sum(), "aux"] as const;
    const [[byW, byX], aux] = td.grad(paired, { argnums: [1, 0], hasAux: true })(x, w);
    same([await byX.read(), await byW.read(), aux], [[3, 8], [1, 4], "aux"]);
  },

  async "vjp, jvp, checkpoint and a derivative of one's own"(context) {
    const [x, v] = [context.tensor([1, 2]), context.tensor([10, 100])];
    const f = (y: td.Tensor) => ({ square: y.square(), total: y.sum() });
    const [, pullback] = td.vjp(f, [x]);
    same(await pullback({ total: context.ones([]), square: v })[0].read(), [21, 401]);
    pullback.dispose();
    await fails(() => pullback(f(x)), td.StateError, /disposed/);
    const [, tangent] = td.jvp(f, [x], [v]);
    same([await tangent.square.read(), await tangent.total.item()], [[20, 400], 110]);
    same(await td.grad(td.checkpoint(cube))(x).read(), [3, 12]);
    const scaled = td.customVjp(
      (y: td.Tensor, by: td.Tensor) => [context.expression("x0 * x1", [y, by]), by],
      (by, cotangent) => [cotangent.multiply(by), null],
    );
    same(await scaled(x, v).read(), [10, 200]);
    const [byX, byV] = td.grad((a: td.Tensor, b: td.Tensor) => scaled(a, b).sum(), { argnums: [0, 1] })(x, v);
    same(
      [await byX.read(), await byV.read()],
      [
        [10, 100],
        [0, 0],
      ],
    );
  },

  async "vmap gives each example's gradient, along the axes that are named"(context) {
    const [w, xs] = [
      context.tensor([1, 2]),
      context.tensor([
        [1, 0, 2],
        [0, 1, 1],
      ]),
    ];
    const loss = (weights: td.Tensor, x: td.Tensor) => weights.multiply(x).sum().square();
    same(await td.vmap(td.grad(loss), [null, 1])(w, xs).toArray(), [
      [2, 0],
      [0, 4],
      [16, 8],
    ]);
    const [moved, shared] = td.vmap((x: td.Tensor) => [x.add(1), w] as const, 0, [1, null])(xs);
    same(
      [moved.shape, await shared.read()],
      [
        [3, 2],
        [1, 2],
      ],
    );
    await fails(() => td.vmap(cube, 0, null)(xs), td.ArgumentError, /depends on a mapped/);
    await fails(() => td.vmap(loss, [0])(w, xs), td.ArgumentError, /inAxes must have the structure \{0, 1\}/);
  },

  async "jit traces once for each shape and constant, and updates its variables"(context) {
    const total = context.zeros([]).variable();
    let traces = 0;
    using step = td.jit((x: td.Tensor, scale: number) => {
      traces++;
      total.assign(total.add(x.sum()));
      return { scaled: x.multiply(scale) };
    });
    const results = [
      step(context.tensor([1, 2]), 2),
      step(context.tensor([3, 4]), 2),
      step(context.tensor([5]), 2),
      step(context.tensor([5]), 3),
    ];
    same(await Promise.all(results.map(({ scaled }) => scaled.read())), [[2, 4], [6, 8], [10], [15]]);
    same([traces, await total.item()], [3, 20]);
  },

  async "a compiled step of gradient descent runs in the application's encoder"(context, device) {
    const w = context.tensor([8, -4]).variable();
    using step = td.jit(() => {
      const [loss, gradient] = td.valueAndGrad((y: td.Tensor) => y.square().sum())(w);
      w.assign(w.subtract(gradient.multiply(0.25)));
      return loss;
    }, context);
    const losses = [0, 1, 2].map(() => {
      const encoder = device.createCommandEncoder();
      const loss = step.encode(encoder);
      device.queue.submit([encoder.finish()]);
      return loss;
    });
    same(
      [await Promise.all(losses.map((loss) => loss.item())), await w.read()],
      [
        [80, 20, 5],
        [1, -0.5],
      ],
    );
  },

  async "optimizers take PyTorch's steps, with a schedule and under jit"(context) {
    // With momentum 0.5 and a constant gradient of 2, the steps are 2, 3 and 3.5 times the rate.
    const parameters = { w: context.tensor([10]).variable(), frozen: context.tensor([1]).variable() };
    using sgd = new td.SGD(parameters, {
      momentum: 0.5,
      learningRate: (step) => step.astype("float32").add(1),
    });
    using step = td.jit((w: td.Tensor) => {
      sgd.step({ w, frozen: null as never });
    });
    for (let i = 0; i < 3; i++) step(context.tensor([2]));
    same(
      [
        await parameters.w.item(),
        await parameters.frozen.item(),
        Number(await sgd.state.get("step")?.item()),
      ],
      [10 - 2 - 2 * 3 - 3 * 3.5, 1, 3],
    );

    // Adam's first step is the rate, against the gradient's sign. AdamW's default decay is 0.01.
    const w = context.tensor([100, -100]).variable();
    using adam = new td.AdamW([w], { learningRate: 0.5 });
    adam.step([context.tensor([3, 7])]);
    same(await w.multiply(1000).round().read(), [99_000, -100_000]);
    await fails(() => new td.SGD([w], { beta: 1 } as td.SgdOptions), td.ArgumentError, /no option "beta"/);
    await fails(() => new td.Adam([w], { momentum: 0.5 } as td.AdamOptions), td.ArgumentError, /momentum/);
    await fails(() => new td.Adam([w.add(1)]), td.TreadleError, /variable/);
  },

  async "a transform's mistakes are typed errors, and leave no trace open and no memory held"(context) {
    const x = context.tensor([1, 2]);
    const untyped = td.grad as (f: unknown, options?: unknown) => (...given: unknown[]) => unknown;
    await fails(() => td.grad((y: td.Tensor) => y)(x), td.ShapeError, /scalar, not shape \(2\)/);
    await fails(() => untyped(cube)([x, 1]), td.DtypeError, /only tensors/);
    await fails(() => untyped(cube, { argnums: 1 })(x), td.ArgumentError, /argnums is 1/);
    await fails(() => untyped(cube, { argNums: 0 }), td.ArgumentError, /no option "argNums"/);
    await fails(() => td.grad((y: td.Tensor) => y.reshape([3]))(x), td.ShapeError, /reshape/);
    await fails(() => td.jit((y: td.Tensor) => Promise.resolve(y))(x), td.StateError, /async/);
    await fails(() => td.jit(() => x)(), td.ArgumentError, /pass the context/);
    await fails(() => td.jit((y: td.Tensor) => y.exportBuffer())(x), td.StateError, /./);
    same(context.isTracing(), false);

    using step = td.jit(td.grad(cube));
    const liveAfter = async (steps: number) => {
      for (let i = 0; i < steps; i++) step(x).dispose();
      await context.synchronize();
      return context.stats().bytesLive;
    };
    same(await liveAfter(2), await liveAfter(30));
  },
};
