// The entry of state.js, which only the models that have state or random operators carry.

import type { Folder } from '../download.ts';
import { createKeeper } from './keeper.ts';

/** Defined by the converter, above this script. */
declare const FOLDER: Folder;

FOLDER.keeper = createKeeper;
