import { NylError } from '../../model/errors.js';
import { formatImage, type Image, parseImage } from '../../model/image.js';
import type { Session } from '../../model/session.js';
import { sortedByKey } from '../../model/text.js';
import { isUnknown } from '../../model/value.js';
import type { RepositoryAccess } from '../../sources/access.js';
import { Crane } from './crane.js';
import { readIndex, type Stored, writeIndex } from './layout.js';

function toPull(text: string): Image {
  const image = isUnknown(text) ? undefined : parseImage(text);
  if (image) return { ...image, tag: image.tag ?? (image.digest ? undefined : 'latest') };
  throw new NylError(`the name of the image ${text} comes from a secret`, {
    hint: 'make the name a plain value, since the bundle lists its images unencrypted',
  });
}

/** Writes `images`, with all their platforms, as one OCI layout. The same images give the same bytes. */
export async function pullImages(
  session: Session,
  images: readonly string[],
  layoutDir: string,
  repositories: readonly RepositoryAccess[],
): Promise<void> {
  const crane = new Crane(session, layoutDir, repositories);
  if (session.offline && images.length > 0) {
    throw new NylError('images cannot be pulled offline', { hint: 'leave out --offline or --with-images' });
  }
  const byName = new Map(images.map(toPull).map((image) => [formatImage(image), image]));
  const sorted = sortedByKey(byName);
  const stored = await crane.each(sorted, async ([name, image], layout) => {
    await crane.run('pull', image, layout);
    session.reporter.info(`pulled ${name}`);
    return { ...(readIndex(layout)[0] as Stored), name };
  });
  writeIndex(layoutDir, stored);
}
