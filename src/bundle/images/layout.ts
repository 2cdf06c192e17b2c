import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { type JsonObject, objectsAt, parseJson, stringAt } from '../../model/json.js';
import { readText } from '../../system/files.js';

const NAME_ANNOTATION = 'org.opencontainers.image.ref.name';

/** An entry of an OCI layout's index: an image, or an index of one image for each platform. */
export interface Stored {
  name: string;
  digest: string;
  descriptor: JsonObject;
}

export function readIndex(layout: string): Stored[] {
  return objectsAt(parseJson(readText(join(layout, 'index.json'))), 'manifests').map((descriptor) => ({
    name: stringAt(descriptor, 'annotations', NAME_ANNOTATION) ?? '',
    digest: stringAt(descriptor, 'digest') ?? '',
    descriptor,
  }));
}

export function writeIndex(layout: string, entries: readonly Stored[]): void {
  const manifests = entries.map(({ name, digest, descriptor: { mediaType, size } }) => ({
    mediaType,
    digest,
    size,
    annotations: { [NAME_ANNOTATION]: name },
  }));
  const index = { schemaVersion: 2, mediaType: 'application/vnd.oci.image.index.v1+json', manifests };
  mkdirSync(layout, { recursive: true });
  writeFileSync(join(layout, 'index.json'), `${JSON.stringify(index, null, 2)}\n`);
  writeFileSync(join(layout, 'oci-layout'), '{"imageLayoutVersion":"1.0.0"}\n');
}
