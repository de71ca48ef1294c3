import { commandRequestSchema } from '../protocol/command-schemas.js'
import { HutchError } from '../protocol/errors.js'
import { execute, Log } from '../sandboxes/execute.js'
import { mistakeAt } from '../templates/dockerfile/lines.js'
import { contentOf } from '../templates/files/spool.js'
import type { StepMaker } from './step.js'

export const runStep: StepMaker = async (instruction, settings, { job }) => {
  const { rest, heredocs } = instruction
  // A heredoc that stands alone is the script. Any other is the shell's to read.
  const alone = /^<<-?\s*\S+$/.test(rest) && heredocs.length === 1 ? heredocs[0]?.body : undefined
  const script = alone ?? [rest, ...heredocs.map(({ name, body }) => body + name)].join('\n')
  const request = {
    argv: settings.argvOf(script),
    envs: settings.variables,
    user: settings.image.user ?? 'root',
    cwd: settings.workdir,
  }
  const [issue] = commandRequestSchema.safeParse(request).error?.issues ?? []
  if (issue) throw mistakeAt(instruction, `RUN cannot be started (${issue.path.join('.')}: ${issue.message})`)

  return {
    inputs: ['RUN', request],
    prepare: async () => async (files) => {
      const { signal, onProgress } = job
      const argv = alone?.startsWith('#!') ? [await files.stash(contentOf(Buffer.from(alone)))] : request.argv
      const log = new Log(onProgress)
      const { exitCode, pid } = await execute(
        files.guest,
        { ...request, argv, background: true },
        { signal, onOutput: log.onOutput },
      )
      const output = log.end()
      if (exitCode !== 0) {
        const hint =
          exitCode === 137
            ? 'If it ran out of memory, raise resources.memoryMiB in template.yaml.'
            : 'Correct it, and build again. The steps before it are cached.'
        throw new HutchError('build_failed', `RUN exited with code ${exitCode}.${output}`, hint)
      }
      // A step leaves files, and no processes.
      await files.guest.call('commands.kill', { pid }, { signal })
    },
  }
}
