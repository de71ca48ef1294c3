// Gives the node its images, with no registry.
import { cpSync, mkdirSync, writeFileSync } from 'node:fs'
import { hostArchitecture } from '../../src/templates/architecture.js'
import { requireProgram } from '../../src/templates/programs.js'
import { run } from './programs.js'

export const PAUSE_IMAGE = 'localhost/pause:test'

const ctr = (...args: string[]): Promise<string> => run('ctr', ['--namespace', 'k8s.io', 'images', ...args])

/** The process that holds a pod's namespaces: busybox, asleep. */
export async function loadPauseImage(): Promise<void> {
  mkdirSync('pause')
  cpSync(requireProgram({ program: 'busybox', package: 'busybox-static' }), 'pause/busybox')
  await run('tar', ['-cf', 'pause/layer.tar', '-C', 'pause', 'busybox'])
  const [hash] = (await run('sha256sum', ['pause/layer.tar'])).split(' ')
  const files = {
    'config.json': {
      ...{ os: 'linux', architecture: hostArchitecture().debian },
      config: { Entrypoint: ['/busybox', 'sleep', '86400'] },
      rootfs: { type: 'layers', diff_ids: [`sha256:${hash}`] },
    },
    'manifest.json': [{ Config: 'config.json', RepoTags: [PAUSE_IMAGE], Layers: ['layer.tar'] }],
  }
  for (const [name, value] of Object.entries(files)) writeFileSync(`pause/${name}`, JSON.stringify(value))
  await run('tar', ['-cf', 'pause.tar', '-C', 'pause', 'layer.tar', ...Object.keys(files)])
  await ctr('import', 'pause.tar')
}

/** Under the name that the overlay has for it. */
export async function loadHutchImage(archive: string): Promise<void> {
  await ctr('import', '--base-name', 'localhost/imported', archive)
  await ctr('tag', 'localhost/imported:hutch', 'localhost/hutch:test')
}
