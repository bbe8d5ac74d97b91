import { createShapeProgram } from '../shape-program.ts';

FOLDER.shapeProgram = createShapeProgram;
