import { DOCKER_HUB, parseImage, versionSuffix } from '../model/image.js';
import { isObject, type Json, type JsonObject, stringAt } from '../model/json.js';
import { builtInScope } from '../model/kinds.js';
import type { Resource } from '../model/resource.js';

type Replace = (image: string) => string;

const POD_HOLDERS = /^(Pod|PodTemplate|ReplicationController|Deployment|ReplicaSet|StatefulSet|DaemonSet|Job|CronJob)$/;
const CONTAINER_LISTS = /^(containers|initContainers|ephemeralContainers)$/;
// An `image` in these is a label, or a Ceph disk.
const FREE_FORM = /^(labels|annotations|matchLabels|nodeSelector|selector|rbd|volumeAttributes|status)$/;
// Istio's injector looks for this in place of an image.
const PLACEHOLDER = 'auto';

function replaceText(text: string, replace: Replace): string {
  return text !== PLACEHOLDER && parseImage(text) ? replace(text) : text;
}

/** `sidecarImage: ubuntu` may as well be a disk. With a version or a registry it is a container's image. */
function isUnmistakable(text: string): boolean {
  const image = parseImage(text);
  return image !== undefined && Boolean(image.tag || image.digest || image.registry !== DOCKER_HUB);
}

/** The `{registry, repository, tag, digest}` that operators have taken over from charts. */
function replaceParts(parts: JsonObject, replace: Replace): JsonObject {
  const [registry, repository, tag, digest] = ['registry', 'repository', 'tag', 'digest'].map((key) =>
    typeof parts[key] === 'number' ? String(parts[key]) : stringAt(parts, key),
  );
  if (!repository || !(tag || digest)) return parts;
  const suffix = versionSuffix({ tag, digest });
  const image = `${registry ? `${registry}/` : ''}${repository}${suffix}`;
  const replaced = replaceText(image, replace);
  if (replaced === image) return parts;
  const name = replaced.slice(0, -suffix.length);
  const slash = name.indexOf('/');
  if (!registry) return { ...parts, repository: name };
  return { ...parts, registry: name.slice(0, slash), repository: name.slice(slash + 1) };
}

/** The field `key` with its image replaced, or undefined if the field names none. `owner` is the key above it. */
function replaceField(key: string, value: Json, owner: string, isCustom: boolean, replace: Replace): Json | undefined {
  if (typeof value !== 'string') {
    const hasParts = isCustom && /^image$|Image$/.test(key) && isObject(value) && 'repository' in value;
    return hasParts ? replaceParts(value, replace) : undefined;
  }
  const namesImage =
    (key === 'image' && (isCustom || CONTAINER_LISTS.test(owner))) ||
    (key === 'reference' && owner === 'image') ||
    (isCustom && /Image$|^imageName$/.test(key) && isUnmistakable(value));
  return namesImage ? replaceText(value, replace) : undefined;
}

/** Returns `value` itself if nothing in it changes. */
function replaceWithin(value: Json, owner: string, isCustom: boolean, replace: Replace): Json {
  if (Array.isArray(value)) {
    const items = value.map((item) => replaceWithin(item, owner, isCustom, replace));
    return items.some((item, index) => item !== value[index]) ? items : value;
  }
  if (!isObject(value) || FREE_FORM.test(owner)) return value;
  let result = value;
  for (const [key, item] of Object.entries(value)) {
    const replaced = replaceField(key, item, owner, isCustom, replace) ?? replaceWithin(item, key, isCustom, replace);
    if (replaced !== item) result = { ...result, [key]: replaced };
  }
  return result;
}

/** Passes each image of a workload or a custom resource through `replace`. Other objects are not even parsed. */
export function replaceImages(resource: Resource, replace: Replace): Resource {
  const isCustom = builtInScope(resource) === undefined;
  if (!isCustom && !POD_HOLDERS.test(resource.kind)) return resource;
  if (resource.origin.chartFile && !/image/i.test(resource.yaml)) return resource;
  const body = replaceWithin(resource.body, '', isCustom, replace);
  return body === resource.body ? resource : resource.withBody(body as JsonObject);
}
