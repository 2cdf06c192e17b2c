import type { ImagesSpec } from '../generated/deployment.js';
import type { RenderedApplication } from '../model/application.js';
import { allObjects } from '../model/application.js';
import { NylError } from '../model/errors.js';
import { DOCKER_HUB, parseImage, splitRegistry, versionSuffix } from '../model/image.js';
import { memo } from '../model/memo.js';
import type { Resource } from '../model/resource.js';
import { replaceImages } from './image-fields.js';

type Rules = NonNullable<ImagesSpec['rewrite']>;

function parsePrefix(field: 'from' | 'to', text: string) {
  const split = splitRegistry(text.replace(/\/+$/, ''), true);
  if (split) return split;
  throw new NylError(`images.rewrite has "${field}: ${text}", which is not the start of an image's name`, {
    hint: 'give a registry and perhaps a path, such as docker.io/bitnami, with no scheme, tag or wildcard',
  });
}

/** Each prefix that `from` stands for. On Docker Hub one word is an account, or an official image. */
function prefixesOf(from: string): string[] {
  const { registry, parts } = parsePrefix('from', from);
  const paths = registry === DOCKER_HUB && parts.length === 1 ? [parts, ['library', ...parts]] : [parts];
  return paths.map((path) => `${[registry, ...path].join('/')}/`);
}

const rewriters = new WeakMap<Rules, (image: string) => string>();

/** Gives an image its name in the mirror, by the longest `from` that matches. Any other is returned as written. */
export function imageRewriter(rules: Rules): (image: string) => string {
  return memo(rewriters, rules, () => {
    const mirrors = rules.flatMap(({ from, to }) => {
      parsePrefix('to', to);
      return prefixesOf(from).map((prefix) => ({ prefix, to: to.replace(/\/*$/, '/') }));
    });
    mirrors.sort((a, b) => b.prefix.length - a.prefix.length);
    return (text) => {
      const image = parseImage(text);
      const name = `${image?.registry}/${image?.path}/`;
      const mirror = mirrors.find(({ prefix }) => name.startsWith(prefix));
      if (!image || !mirror) return text;
      // A registry alone is no name, so an image that matched whole keeps its last part there.
      const keepsName = name === mirror.prefix && parsePrefix('to', mirror.to).parts.length === 0;
      const rest = keepsName ? `${image.path.split('/').at(-1)}/` : name.slice(mirror.prefix.length);
      return (mirror.to + rest).slice(0, -1) + versionSuffix(image);
    };
  });
}

export function rewriteImages(resources: Resource[], rules: Rules): Resource[] {
  const rewrite = imageRewriter(rules);
  return resources.map((resource) => replaceImages(resource, rewrite));
}

/** The images of objects and hooks, and `extra`: sorted, each once, spelt as they were found. */
export function listImages(applications: readonly RenderedApplication[], extra: readonly string[] = []): string[] {
  const invalid = extra.find((image) => !parseImage(image));
  if (invalid !== undefined) {
    throw new NylError(`images.extra has "${invalid}", which is not an image's name`, {
      hint: 'write it as in a container, such as quay.io/team/app:1.2',
    });
  }
  const images = new Set(extra);
  for (const resource of allObjects(applications)) {
    replaceImages(resource, (image) => {
      images.add(image);
      return image;
    });
  }
  return [...images].sort();
}

export interface ListedImage {
  /** As the manifests name it, after `images.rewrite`. */
  image: string;
  /** As its package or chart names it. */
  source: string;
  /** Empty for an image that only `images.extra` names. */
  applications: string[];
}

/** The images of `rendered`, which still has their original names, and of `extra`. */
export function describeImages(
  rendered: readonly RenderedApplication[],
  { rewrite = [], extra }: ImagesSpec,
): ListedImage[] {
  const users = new Map(listImages(rendered, extra).map((source): [string, string[]] => [source, []]));
  for (const application of rendered) {
    for (const source of listImages([application])) users.get(source)?.push(application.name);
  }
  return Array.from(users, ([source, applications]) => ({
    image: imageRewriter(rewrite)(source),
    source,
    applications,
  }));
}
