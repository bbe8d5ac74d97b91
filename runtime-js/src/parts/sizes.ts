import { OpenSizes } from '../open-sizes.ts';

FOLDER.OpenSizes = OpenSizes;
