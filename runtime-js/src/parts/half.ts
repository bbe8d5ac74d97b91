import { fromHalf, toHalf } from '../half.ts';

FOLDER.half = { fromHalf, toHalf };
