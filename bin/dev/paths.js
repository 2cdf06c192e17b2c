import { delimiter, join } from 'node:path';
import { fileURLToPath } from 'node:url';

export const root = fileURLToPath(new URL('../..', import.meta.url));
export const toolsDir = join(root, '.tools');
export const toolsBin = join(toolsDir, 'bin');
export const pathWithTools = `${toolsBin}${delimiter}${process.env.PATH}`;
