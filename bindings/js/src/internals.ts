// What the package's further entries build on. It is no part of the API.
export { dtype } from "../generated/api.js";
export * as codecs from "./codecs.js";
export { ByteStream } from "./files/stream.js";
export { loadModule } from "./module.js";
export { pack } from "./values.js";
