import type { ImagesSpec } from '../generated/deployment.js';
import { NylError } from '../model/errors.js';
import type { Resource } from '../model/resource.js';

export function rewriteImages(_resources: Resource[], _rules: NonNullable<ImagesSpec['rewrite']>): Resource[] {
  throw new NylError('images.rewrite is not implemented');
}
