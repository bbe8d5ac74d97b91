// Computes sizes from those of the feeds, and says what is wrong with the ones that a model can't take.

import type { Guard, Instruction, Plan, Size, SizeCode, SizeSource } from './manifest.ts';

/** Runs one part of the program. If a guard fails, it returns why. */
export type ShapeProgram = (part: SizeCode) => string | undefined;

const operations: Record<Instruction[0], (a: number, b: number) => number> = {
  add: (a, b) => a + b,
  mul: (a, b) => a * b,
  div: (a, b) => (b === 0 ? 0 : Math.floor(a / b)),
  min: Math.min,
  max: Math.max,
  broadcast: (a, b) => (a === 1 ? b : a),
  scale: (a, b) => Math.floor(Math.fround(Math.fround(a) * Math.fround(b))),
};

/** How far from a size that doesn't fit to look for one that does. */
const FARTHEST = 1024;

const sizeIn = (registers: Float64Array, size: Size): number => (typeof size === 'number' ? size : registers[size[0]]);

function run(registers: Float64Array, { code }: SizeCode): void {
  for (const [op, target, a, b] of code) {
    // Adding 0 turns -0, which is no size, into 0.
    registers[target] = operations[op](sizeIn(registers, a), sizeIn(registers, b)) + 0;
  }
}

export function createShapeProgram({ stages: [first] }: Plan, registers: Float64Array): ShapeProgram {
  /** In the order of their first run, so each comes after those whose registers it reads. */
  const parts = new Set<SizeCode>();
  const fails = ([holds]: Guard): boolean => !sizeIn(registers, holds);

  /** The nearest values of a register, below and above, with which all the guards that read it hold. */
  function fitting(register: number, guards: readonly Guard[]): number[] {
    const own = guards.filter(([, , sources]) => sources.some(([source]) => source === register));
    // What the data would then have given can't be known.
    if (own.some((guard) => fails(guard) && guard[2].some(([, origin]) => origin))) return [];
    const trial = registers.slice();
    return [-1, 1].flatMap((direction) => {
      for (let distance = 1; distance <= FARTHEST; distance++) {
        trial[register] = registers[register] + direction * distance;
        if (trial[register] < 1) continue;
        for (const part of parts) run(trial, part);
        if (own.every(([holds]) => sizeIn(trial, holds))) return trial[register];
      }
      return [];
    });
  }

  function describe([register, origin]: SizeSource): string {
    const value = registers[register];
    for (const [k, { name, state }] of FOLDER.manifest.inputs.entries()) {
      const { binds, dims, values } = first.receive[k];
      const input = `Input ${JSON.stringify(name)}`;
      if (values?.includes(register)) return `${input} has ${value} as element ${values.indexOf(register)}.`;
      const axis = binds?.find((bound) => (dims[bound] as [number])[0] === register);
      if (axis === undefined) continue;
      const front = state?.outerAxis ?? 0;
      return `${input} has the size ${value} on axis ${axis === 0 ? front : axis <= front ? axis - 1 : axis}.`;
    }
    return `The data gives ${origin} the size ${value}.`;
  }

  /** Names the sizes that would do if they alone were changed, or else all that the first failed guard reads. */
  function explain(part: SizeCode, [, message, sources]: Guard): string {
    const guards = [...first.guards, ...part.guards];
    const suspects = new Map(guards.filter(fails).flatMap((guard) => guard[2].map((source) => [source[0], source])));
    const advice = [...suspects.values()].flatMap((source) => {
      const sizes = fitting(source[0], guards);
      return sizes.length ? `${describe(source)} ${sizes.join(' or ')} would fit.` : [];
    });
    return [...(advice.length ? advice : sources.map(describe)), message].join('\n');
  }

  return (part) => {
    parts.add(part);
    run(registers, part);
    const failed = part.guards.find(fails);
    return failed && explain(part, failed);
  };
}
