import { execa as unbound } from 'execa';

/** Start every program with this. Left to itself, execa logs their output, secrets too, if NODE_DEBUG names it. */
export const execa = unbound({ verbose: 'none' });
