import type { RenderedApplication } from '../model/application.js';
import { displayPath, NylError } from '../model/errors.js';
import { describeId, type Resource } from '../model/resource.js';
import { Project } from '../project/project.js';
import { renderAll, type Survey } from '../project/survey.js';
import { isInside } from '../system/files.js';

const objectsOf = (applications: RenderedApplication[]) =>
  applications.flatMap(({ resources, hooks }) => [...resources, ...hooks]);

/** The first object that the bundle renders otherwise than its source does. */
async function firstDifference(
  source: Project,
  found: Survey,
  bundled: Resource[],
  leftOut: string[],
): Promise<Resource | undefined> {
  const expected = objectsOf(found.applications);
  // A chart's output may be random, and its files are all there unless one was left out.
  const isComparable = ({ origin: { release } }: Resource) =>
    !release || leftOut.some((file) => isInside(release.chart.path, file));
  const differing = expected.filter((resource, at) => isComparable(resource) && resource.yaml !== bundled[at]?.yaml);
  const certain = differing.find(({ origin }) => !origin.release);
  if (certain || differing.length === 0) return certain ?? expected[bundled.length] ?? bundled[expected.length];
  const again = await source.compile({ ...found.options, cache: false });
  const stable = new Set(objectsOf(await renderAll(again)).map(({ yaml }) => yaml));
  return differing.find(({ yaml }) => stable.has(yaml));
}

async function proveEnvironment(source: Project, bundle: Project, found: Survey, leftOut: string[]): Promise<void> {
  const compilation = await bundle.compile(found.options);
  const outside = compilation.deployment.templates.find(({ path }) => !isInside(bundle.bundle?.dir ?? '', path));
  if (outside) {
    throw new NylError(`the template ${outside.path} is included by its absolute path`, {
      hint: 'make that pattern relative',
    });
  }
  const bundled = objectsOf(await renderAll(compilation));
  const resource = await firstDifference(source, found, bundled, leftOut);
  if (!resource) return;
  const { file, line } = resource.origin.locate();
  throw new NylError(`${describeId(resource)} comes out differently`, {
    location: { file, line },
    chain: resource.origin.chain,
    hint: 'name the files that it reads in full, as in Files.get("path")',
  });
}

/** Opens the new bundle as its users will, and checks that each environment renders from it as from the source. */
export async function proveComplete(
  source: Project,
  file: string,
  surveys: Survey[],
  leftOut: string[],
): Promise<void> {
  const bundle = await Project.open(
    { ...source.session, offline: true },
    { ...source.options, path: file, sha256: undefined },
  );
  try {
    for (const found of surveys) await proveEnvironment(source, bundle, found, leftOut);
  } catch (error) {
    if (!(error instanceof NylError)) throw error;
    const hint = `these look like credentials, and were left out: ${leftOut.map(displayPath).join(', ')}; move them to a secret store, or read each by its full name`;
    throw new NylError(`the bundle would be incomplete, so it was not written: ${error.message}`, {
      ...error,
      hint: leftOut.length > 0 ? hint : error.hint,
    });
  } finally {
    bundle.close();
  }
}
