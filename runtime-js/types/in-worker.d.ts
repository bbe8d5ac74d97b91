import type { Inputs, LoadOptions, Model, Outputs, ProfileEntry } from './index.js';

/** A model that lives in a worker of its own, so all that is synchronous is missing. */
export interface WorkerModel extends Omit<Model<Inputs, Outputs>, 'runSync' | 'profile' | 'state' | 'device'> {
  profile(): Promise<ProfileEntry[]>;
}

/** Starts a worker and loads the model there. release() ends the worker, and so does `signal` during the load. */
export function load(options?: Omit<LoadOptions, 'device' | 'preferredOutputLocation'>): Promise<WorkerModel>;
