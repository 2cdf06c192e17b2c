import { DOCKER_HUB, parseImage, versionSuffix } from '../model/image.js';
import { isObject, type Json, type JsonObject, stringAt } from '../model/json.js';
import { builtInScope } from '../model/kinds.js';
import type { Resource } from '../model/resource.js';

type Replace = (image: string) => string;

const POD_HOLDERS = /^(Pod|PodTemplate|ReplicationController|Deployment|ReplicaSet|StatefulSet|DaemonSet|Job|CronJob)$/;
const CONTAINER_LISTS = /^(containers|initContainers|ephemeralContainers)$/;
const IMAGE_KEY = /^image(Name)?$|Image$/;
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

/** Whether the text at `key` of `parent` is a whole image name. `owner` is the key above `parent`. */
function namesImage(parent: JsonObject, key: string, text: string, owner: string, isCustom: boolean): boolean {
  if (key === 'image' && CONTAINER_LISTS.test(owner)) return true;
  if (key === 'reference') return owner === 'image';
  if (!isCustom || !IMAGE_KEY.test(key)) return false;
  // Beside `repository`, a bare word is the last part of a name that an operator puts together.
  return (key === 'image' && !('repository' in parent || 'registry' in parent)) || isUnmistakable(text);
}

/** Returns `value` itself if nothing in it changes. */
function replaceWithin(value: Json, owner: string, isCustom: boolean, replace: Replace): Json {
  if (Array.isArray(value)) {
    const items = value.map((item) => replaceWithin(item, owner, isCustom, replace));
    return items.some((item, index) => item !== value[index]) ? items : value;
  }
  if (!isObject(value) || FREE_FORM.test(owner)) return value;
  if (isCustom && IMAGE_KEY.test(owner) && 'repository' in value) return replaceParts(value, replace);
  let result = value;
  for (const [key, item] of Object.entries(value)) {
    const isImage = typeof item === 'string' && namesImage(value, key, item, owner, isCustom);
    const replaced = isImage ? replaceText(item, replace) : replaceWithin(item, key, isCustom, replace);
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
