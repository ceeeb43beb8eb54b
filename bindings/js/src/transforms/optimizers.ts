// Optimizers, which compute as torch.optim does, for trees of variables.
import * as api from "../../generated/api.js";
import * as codecs from "../codecs.js";
import type { Context } from "../context.js";
import { ArgumentError } from "../errors.js";
import { Resource } from "../ownership.js";
import { Tensor } from "../tensor.js";
import { passTensors } from "./trace.js";
import { contextOf, leavesOf, matching } from "./tree.js";

type Shared = "weightDecay" | "maximize" | "maxGradientNorm" | "lossScale" | "growthInterval";

interface Rate {
  /** A number, or a function of the count of steps so far, such as `(step) => step.schedule(...)`. */
  learningRate?: number | ((step: Tensor) => Tensor) | undefined;
}

export type SgdOptions = Rate & Pick<api.OptimizerOptions, Shared | "momentum" | "dampening" | "nesterov">;
export type AdamOptions = Rate &
  Pick<api.OptimizerOptions, Shared | "beta1" | "beta2" | "epsilon" | "amsgrad">;

/** A step reads nothing back, so it can be part of a function under `jit`, or of a program. It belongs to no scope. */
export abstract class Optimizer<P> extends Resource {
  /** The variables that it keeps: "step", "learning_rate" and so on. With the parameters, they are a checkpoint. */
  readonly state = new Map<string, Tensor>();
  readonly parameters: P;
  readonly #context: Context;
  readonly #schedule: ((step: Tensor) => Tensor) | undefined;

  /** @internal */
  constructor(kind: api.OptimizerKind, parameters: P, options: SgdOptions | AdamOptions = {}) {
    const context = contextOf("optimizer", parameters);
    const { runtime } = context;
    const { c } = runtime;
    const { learningRate } = options;
    const isScheduled = typeof learningRate === "function";
    const leaves = leavesOf(parameters);
    if (!leaves.every((leaf) => leaf instanceof Tensor))
      throw new ArgumentError("optimizer: each parameter must be a variable");
    const pointer = runtime.scoped("optimizer", (call) => {
      const desc = Number(api.optimizerDesc.pass(call, {}, "options"));
      c.td_optimizer_defaults(api.optimizerKind.pass(call, kind, "kind"), desc);
      api.optimizerDesc.write(
        call,
        desc,
        { ...options, kind, learningRate: isScheduled ? 0 : learningRate },
        "options",
      );
      return call.checkPointer(c.td_optimizer_create(...passTensors(call, leaves), desc, call.error));
    });
    super(runtime, pointer, "td_optimizer_destroy");
    this.keep();
    this.parameters = parameters;
    this.#context = context;
    this.#schedule = isScheduled ? learningRate : undefined;
    runtime.scoped("optimizer", () => {
      for (let name; (name = c.td_optimizer_state_name(pointer, this.state.size));)
        this.state.set(
          runtime.memory.string(name),
          context.adopt(c.td_optimizer_state(pointer, name)).keep(),
        );
    });
  }

  /** What to differentiate in place of the loss when there is a `lossScale`; `step` undoes it. */
  scale(loss: Tensor): Tensor {
    return this.#context.runtime.scoped("scale", (call) =>
      this.#context.adopt(
        call.runtime.c.td_optimizer_scale_loss(this.pointerFor(call), codecs.tensor.pass(call, loss, "loss")),
      ),
    );
  }

  /** Updates the parameters by gradients of the same structure. One whose gradient is null stays as it is. */
  step(gradients: P): void {
    const given = matching("step: the gradients", this.parameters, gradients);
    using _ = this.#context.scope();
    this.#context.runtime.scoped("step", (call) => {
      const self = this.pointerFor(call);
      if (this.#schedule)
        this.state.get("learning_rate")?.assign(this.#schedule(this.state.get("step") as Tensor));
      call.check(call.runtime.c.td_optimizer_step(self, ...passTensors(call, given), call.error));
    });
  }

  override dispose(): void {
    for (const variable of this.state.values()) variable.dispose();
    super.dispose();
  }
}

/** Gradient descent, with momentum. The defaults are PyTorch's, as are Adam's and AdamW's. */
export class SGD<P> extends Optimizer<P> {
  constructor(parameters: P, options?: SgdOptions) {
    super("sgd", parameters, options);
  }
}

/** Its weight decay is added to the gradient. */
export class Adam<P> extends Optimizer<P> {
  constructor(parameters: P, options?: AdamOptions) {
    super("adam", parameters, options);
  }
}

/** Its weight decay shrinks the parameters directly. */
export class AdamW<P> extends Optimizer<P> {
  constructor(parameters: P, options?: AdamOptions) {
    super("adamw", parameters, options);
  }
}
