import type { PushedImage } from '../bundle/images/push.js';
import { NylError } from '../model/errors.js';
import { type Options, withCompilation, withProject } from './with-project.js';

export type { PushedImage };

export interface ListedImage {
  /** As the manifests name it, after `images.rewrite`. */
  image: string;
  /** As its package or chart names it. */
  source: string;
  /** Empty for an image that only `images.extra` names. */
  applications: string[];
}

/** Every image of workloads, hooks and custom resources, and those of `images.extra`. It contacts no registry. */
export function images(options: Options = {}): Promise<ListedImage[]> {
  return withCompilation(options, async (compilation) => {
    const { imageRewriter, listImages } = await import('../compile/images.js');
    const { rewrite = [], extra } = compilation.deployment.images;
    const rendered = await compilation.render(compilation.select(options.apps), { originalImages: true });
    const users = new Map(listImages(rendered, extra).map((source): [string, string[]] => [source, []]));
    for (const application of rendered) {
      for (const source of listImages([application])) users.get(source)?.push(application.name);
    }
    return Array.from(users, ([source, applications]) => ({
      image: imageRewriter(rewrite)(source),
      source,
      applications,
    }));
  });
}

/** Copies the images of a bundle to the names that `images.rewrite` gives them. Their digests stay the same. */
export function pushImages(options: Options & { path: string }): Promise<PushedImage[]> {
  return withProject(options, async ({ session, bundle, compile }) => {
    if (!bundle?.hasImageLayers) {
      throw new NylError(`${options.path} is not a bundle with images`, {
        hint: 'make one with `nyl bundle --with-images -o FILE`',
      });
    }
    const { deployment, sourceOptions } = await compile({ stubSecrets: true });
    const { rewrite = [] } = deployment.images;
    if (rewrite.length === 0) {
      throw new NylError('there is no mirror to push to', {
        hint: 'set images.rewrite, in the deployment or in the environment that --env names, and bundle again',
      });
    }
    const { imageRewriter } = await import('../compile/images.js');
    const { pushLayout } = await import('../bundle/images/push.js');
    return bundle.withImageLayout((dir) =>
      pushLayout(session, dir, imageRewriter(rewrite), sourceOptions.repositories),
    );
  });
}
