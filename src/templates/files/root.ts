import { createWriteStream } from 'node:fs'
import { join } from 'node:path'
import { pipeline } from 'node:stream/promises'
import { KEPT_RUN } from '../../protocol/workspace.js'
import { sha256 } from '../../store/blobs.js'
import type { Job, Recipe } from '../image-cache.js'
import { ROOT_ARCHIVE } from '../manifest.js'
import { contentOf, Spool } from './spool.js'
import { writeTar } from './tar.js'
import { type Node, newFolder, type Tree, walk } from './tree.js'

/** Each backend mounts its own on these, which must therefore be empty folders and never symlinks. */
const MOUNTED = ['dev', 'proc', 'run', 'sys']

/** An image of the files that `load` gives. Whatever those were, its archive is safe for a backend to unpack. */
export function rootRecipe(title: string, inputs: unknown, load: (spool: Spool, job: Job) => Promise<Tree>): Recipe {
  return {
    name: 'image',
    title,
    inputs: sha256(JSON.stringify(inputs)),
    hasAgent: false,
    async build({ out, scratch }, job) {
      using spool = new Spool(scratch)
      const tree = await load(spool, job)
      const run = tree.entry('run')
      if (run?.type === 'directory' && run.children.size > 0) tree.put(KEPT_RUN, run)
      for (const name of MOUNTED) tree.root.children.set(name, newFolder())
      addResolving(tree)
      await pipeline(writeTar(entriesOf(tree)), createWriteStream(join(out, ROOT_ARCHIVE)), { signal: job.signal })
    },
  }
}

/** A container engine mounts these two over whatever an image has. With no name server, resolvers ask loopback. */
function addResolving(tree: Tree): void {
  const put = (path: string, text: string): void =>
    tree.put(path, { type: 'file', mode: 0o644, uid: 0, gid: 0, mtime: 0, content: contentOf(Buffer.from(text)) })
  const hosts = tree.get('etc/hosts')
  put('etc/resolv.conf', '')
  if (hosts?.type !== 'file' || hosts.content.size === 0) put('etc/hosts', '127.0.0.1 localhost\n::1 localhost\n')
}

function* entriesOf({ root }: Tree): Generator<[string, Node]> {
  yield ['./', root]
  yield* walk(root, './')
}
