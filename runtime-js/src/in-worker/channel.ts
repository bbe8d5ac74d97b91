// Calls in both directions between a page and its worker.

import type { ModelError } from '../../types/index.d.ts';

export type Port = Pick<MessagePort, 'postMessage'>;
// biome-ignore lint/suspicious/noExplicitAny: Each side states the types of its own functions.
export type Services = Record<string, (...values: any[]) => unknown>;

export type Message =
  | { readonly id: number; readonly name: string; readonly values: unknown[] }
  | { readonly id: number; readonly result: unknown }
  | { readonly id: number; readonly error: Partial<ModelError> };

export interface Channel {
  call<Result>(name: string, ...values: unknown[]): Promise<Result>;
  receive(message: Message): void;
  /** Rejects the calls that are under way, and all later ones. The other side gets no more answers. */
  close(reason: Error): void;
}

const handedOver = new WeakMap<object, Transferable[]>();

/** Marks an argument or a result, so that these parts of it are moved to the other side and not copied. */
export function handOver<Value extends object>(value: Value, parts: Transferable[]): Value {
  handedOver.set(value, parts);
  return value;
}

const partsOf = (value: unknown): Transferable[] => handedOver.get(value as object) ?? [];

export function openChannel(port: Port, services: Services): Channel {
  const waiting = new Map<number, { resolve(result: never): void; reject(error: unknown): void }>();
  let calls = 0;
  let closed: Error | undefined;

  async function answer(id: number, name: string, values: unknown[]): Promise<void> {
    try {
      const result = await services[name](...values);
      port.postMessage({ id, result }, partsOf(result));
    } catch (error) {
      // An error that is posted as it is loses its code.
      const { name, message = `${error}`, code } = Object(error);
      port.postMessage({ id, error: { name, message, code } });
    }
  }

  return {
    call: (name, ...values) =>
      new Promise((resolve, reject) => {
        if (closed) throw closed;
        port.postMessage({ id: ++calls, name, values }, values.flatMap(partsOf));
        waiting.set(calls, { resolve, reject });
      }),

    receive(message) {
      if (closed) return;
      if ('name' in message) return void answer(message.id, message.name, message.values);
      const caller = waiting.get(message.id);
      waiting.delete(message.id);
      if ('error' in message) caller?.reject(Object.assign(new Error(message.error.message), message.error));
      else caller?.resolve(message.result as never);
    },

    close(reason) {
      closed ??= reason;
      for (const { reject } of waiting.values()) reject(reason);
      waiting.clear();
    },
  };
}
