/**
 * In a page: defines `globalThis.gpu`. `calls` counts the calls of each WebGL and WebGPU method, `live` holds the
 * objects that are made and not yet freed, `mostBytes` is the most memory that their buffers and textures have
 * had at once, and `lose()` takes away the latest context or device.
 */
export function watchGpu() {
  if (!globalThis.WebGL2RenderingContext || globalThis.gpu) return;
  const gpu = { calls: {}, live: new Set(), mostBytes: 0, lose: undefined };
  globalThis.gpu = gpu;

  function spy({ prototype }, after) {
    for (const [name, { value: method }] of Object.entries(Object.getOwnPropertyDescriptors(prototype))) {
      if (typeof method !== 'function' || name === 'constructor') continue;
      prototype[name] = function (...args) {
        const result = method.apply(this, args);
        gpu.calls[name] = (gpu.calls[name] ?? 0) + 1;
        after?.(name, this, args[0], result);
        return result;
      };
    }
  }

  spy(OffscreenCanvas, (name, _canvas, kind, gl) => {
    if (name !== 'getContext' || kind !== 'webgl2' || !gl) return;
    const extension = gl.getExtension('WEBGL_lose_context');
    gpu.live.add(gl);
    extension.loseContext = () => {
      gpu.live.delete(gl);
      Object.getPrototypeOf(extension).loseContext.call(extension);
    };
    gpu.lose = extension.loseContext;
  });
  spy(WebGL2RenderingContext, (name, _gl, object, result) => {
    if (/^(create|fence)/.test(name) && result) gpu.live.add(result);
    if (name.startsWith('delete')) gpu.live.delete(object);
  });

  const textureBytes = new WeakMap();
  const measure = () => {
    const bytes = [...gpu.live].reduce((sum, object) => sum + (object.size ?? textureBytes.get(object) ?? 0), 0);
    gpu.mostBytes = Math.max(gpu.mostBytes, bytes);
  };
  const { texStorage3D } = WebGL2RenderingContext.prototype;
  WebGL2RenderingContext.prototype.texStorage3D = function (...args) {
    texStorage3D.apply(this, args);
    const [, , , width, height, layers] = args;
    textureBytes.set([...gpu.live].at(-1), 16 * width * height * layers);
    measure();
  };
  const track = (name, owner, _argument, result) => {
    if (name === 'destroy') gpu.live.delete(owner);
    if (result?.destroy) gpu.live.add(result);
    if (name === 'createBuffer') measure();
  };
  for (const kind of [GPUDevice, GPUBuffer, GPUTexture, GPUQuerySet, GPUQueue, GPUComputePassEncoder]) spy(kind, track);
  spy(GPUAdapter, (_name, _adapter, _descriptor, request) =>
    request.then((device) => {
      gpu.live.add(device);
      gpu.lose = () => device.destroy();
    }),
  );
}

/** In a page: makes both APIs report small limits, and throw where those are passed. */
export function limitGpu(_scope, { side, bufferBytes, workgroups }) {
  const gl = WebGL2RenderingContext.prototype;
  const { getParameter } = gl;
  gl.getParameter = function (name) {
    return name === gl.MAX_TEXTURE_SIZE ? side : getParameter.call(this, name);
  };
  const limits = { maxStorageBufferBindingSize: bufferBytes, maxComputeWorkgroupsPerDimension: workgroups };
  for (const [name, value] of Object.entries(limits)) {
    Object.defineProperty(GPUSupportedLimits.prototype, name, { get: () => value });
  }

  const enforce = (prototype, name, fits) => {
    const method = prototype[name];
    prototype[name] = function (...args) {
      if (!fits(...args)) throw new Error(`${name} passes a limit`);
      return method.apply(this, args);
    };
  };
  enforce(gl, 'texStorage3D', (_target, _levels, _format, width, height) => Math.max(width, height) <= side);
  enforce(gl, 'activeTexture', (unit) => unit < gl.TEXTURE16);
  enforce(
    GPUDevice.prototype,
    'createBuffer',
    ({ size, usage }) => size <= bufferBytes || !(usage & GPUBufferUsage.STORAGE),
  );
  enforce(GPUComputePassEncoder.prototype, 'dispatchWorkgroups', (x, y) => Math.max(x, y) <= workgroups);
}
