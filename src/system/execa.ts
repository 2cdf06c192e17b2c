import { execa as unbound } from 'execa';

/** Use this in place of execa's own function, which logs a program's output, secrets too, under NODE_DEBUG=execa. */
export const execa = unbound({ verbose: 'none' });
