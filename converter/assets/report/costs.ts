// What a run costs where there are branches and loops. An If counts as its dearer branch, and a Loop as its most trips.

import type { Plan, Scope, Step } from './plan.ts';

export interface Costs {
  /** For each step, its launches in such a run. That is 0 at load, and in the cheaper branch. */
  launches: number[];
  operations: number[];
  /** How the figures were reckoned, or '' if there was no choice. */
  remark: string;
}

/** The scopes around a step, outermost first. */
export function scopesOf({ scopes }: Plan, { scope }: Pick<Step, 'scope'>): Scope[] {
  const around: Scope[] = [];
  for (let id = scope; id !== undefined; id = scopes[id].parent) around.unshift(scopes[id]);
  return around;
}

export const scopeText = ({ node, kind, trips }: Scope): string =>
  kind !== 'body' ? `${kind} of ${node}` : `body of ${node}${trips === undefined ? '' : `, up to ${trips} times`}`;

export function costsOf({ steps, scopes }: Plan): Costs {
  const times = scopes.map(({ trips = 1 }) => trips);
  const costs = scopes.map(() => 0);
  for (const { scope, operations } of steps) if (scope !== undefined) costs[scope] += operations;
  // A scope comes after its parent, so from the back each cost is complete when it is needed.
  for (let id = scopes.length - 1; id >= 0; id--) {
    const { kind, parent } = scopes[id];
    if (kind === 'else') continue;
    if (kind === 'then') times[costs[id] < costs[id + 1] ? id : id + 1] = 0;
    if (parent !== undefined)
      costs[parent] += kind === 'then' ? Math.max(costs[id], costs[id + 1]) : costs[id] * times[id];
  }
  scopes.forEach(({ parent }, id) => {
    if (parent !== undefined) times[id] *= times[parent];
  });

  const launches = steps.map(({ atLoad, scope }) => (atLoad ? 0 : scope === undefined ? 1 : times[scope]));
  const loops = scopes.filter(({ kind }) => kind === 'body');
  const remarks = [
    scopes.length > loops.length && 'Of each If, only the dearer branch is counted.',
    loops.some(({ trips }) => trips !== undefined) && 'A Loop is counted with its most trips.',
    loops.some(({ trips }) => trips === undefined) && 'A Loop whose trips depend on the data is counted once.',
    loops.length > 0 && "A step's own operations and bytes are those of one trip.",
  ];
  return {
    launches,
    operations: steps.map((step, id) => step.operations * launches[id]),
    remark: remarks.filter(Boolean).join(' '),
  };
}
