// A probe of one object needs only its template. Without the others Helm is quicker, and refuses fewer values.
import { posix } from 'node:path';
import type { ChartFile } from '../system/chart-archive.js';
import { callOf, stretchesOf } from './actions.js';

export const SCHEMA = /^(\/charts\/[^/]+)*\/values\.schema\.json$/;
const PRINTS_OBJECTS = /^(\/charts\/[^/]+)*\/templates\/(.*\/)?[^_/][^/]*$/;
/** What one template can do for another: define a helper, or change the values. */
const HAS_EFFECT = callOf(String.raw`define|block|set|unset|merge\w*|mustMerge\w*`);
/** A template that includes another under a name that it works out. */
const COMPUTES_NAME = /Template\.BasePath(?!\s+"[^"%]+\.\w+")/;

const hasEffect = (text: string) => [...stretchesOf(text)].some(({ code }) => HAS_EFFECT.test(code));

/** `files` without the schemas, and without the templates that `chartFile` cannot depend on. */
export function withOneTemplate(files: readonly ChartFile[], chartFile: string): ChartFile[] {
  const texts = new Map(
    files.filter(({ content }) => content.includes('{{')).map((file) => [file, String(file.content)]),
  );
  const all = [...texts.values()].join('\n');
  const keepsAll = COMPUTES_NAME.test(all);
  const included = new Set(all.match(/[\w.-]+\.\w+(?=")/g));
  const isNeeded = (file: ChartFile) => {
    const name = posix.basename(file.path);
    // A subchart's alias changes its folder in `chartFile`, so only the name is compared.
    if (name === posix.basename(chartFile) || hasEffect(texts.get(file) ?? '')) return true;
    return name !== 'NOTES.txt' && (keepsAll || included.has(name));
  };
  return files.filter((file) => !SCHEMA.test(file.path) && (!PRINTS_OBJECTS.test(file.path) || isNeeded(file)));
}
