import { type Location, locationAt, NylError } from '../../model/errors.js';

export interface SourceFile {
  path: string;
  text: string;
}

/** A place in a template. It becomes a line and a column only when a message needs them. */
export interface Site {
  file: SourceFile;
  offset: number;
  /** The expression that starts here, as a message names it. */
  label?: string;
}

export function locate({ file, offset }: Site): Location {
  return locationAt(file.path, file.text, offset);
}

export function errorAt(site: Site, message: string, hint?: string): NylError {
  return new NylError(message, { location: locate(site), hint });
}
