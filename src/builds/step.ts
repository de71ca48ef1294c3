import type { Instruction } from '../templates/dockerfile/parse.js'
import type { Settings } from '../templates/dockerfile/settings.js'
import type { Content, Spool } from '../templates/files/spool.js'
import type { Tree } from '../templates/files/tree.js'
import type { Job } from '../templates/image-cache.js'
import type { GuestFiles } from './guest-files.js'
import type { Root, Workbench } from './workbench.js'

/** An instruction that changes files. */
export interface Step {
  /** All that decides its result, apart from the files that it starts from. */
  inputs: unknown
  /** Fetches what it needs, and gives the work to do in its sandbox. A step that is cached is not asked. */
  prepare(): Promise<(files: GuestFiles) => Promise<void>>
}

/** What a step may draw on. */
export interface Materials {
  context: Tree
  spool: Spool
  bench: Workbench
  job: Job
  /** The files of a stage, a template or an image. */
  rootOf(name: string, instruction: Instruction): Promise<Root>
  download(url: URL): Promise<Content>
}

export type StepMaker = (instruction: Instruction, settings: Settings, materials: Materials) => Promise<Step>

export const workdirStep: StepMaker = async (instruction, settings) => {
  settings.apply(instruction)
  const { workdir, image } = settings
  return {
    inputs: ['WORKDIR', workdir, image.user],
    prepare: async () => async (files) => files.makeFolder(workdir, await files.ownerOf(image.user ?? '0')),
  }
}
