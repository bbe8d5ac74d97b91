import { createKeeper } from '../state/keeper.ts';

FOLDER.keeper = createKeeper;
