import { randomBytes } from 'node:crypto'
import { type CodeContext, type Language, languageSchema } from '../../protocol/code-schemas.js'
import { HutchError } from '../../protocol/errors.js'
import { absolute } from '../defaults.js'
import { Context } from './context.js'

const MAX_CONTEXTS = 32

/** A sandbox's code contexts. The default one of a language comes to be when it is first named. */
export class Contexts {
  readonly #contexts = new Map<string, Context>()

  async create({ language, cwd }: { language: Language; cwd?: string | undefined }): Promise<CodeContext> {
    if (this.#contexts.size >= MAX_CONTEXTS) {
      throw new HutchError('limit_exceeded', `A sandbox has ${MAX_CONTEXTS} contexts at most.`, 'Remove one.')
    }
    const context = this.#add(randomBytes(6).toString('hex'), language, cwd)
    try {
      await context.start()
      return context.info
    } catch (error) {
      this.#contexts.delete(context.info.id)
      throw error
    }
  }

  get(id: string): Context {
    const { data: language } = languageSchema.safeParse(id)
    const context = this.#contexts.get(id) ?? (language && this.#add(id, language))
    if (context) return context
    throw new HutchError('not_found', `There is no context ${id}.`, 'It was removed, or the sandbox has restarted.')
  }

  list(): CodeContext[] {
    return [...this.#contexts.values()].map(({ info }) => info)
  }

  remove(id: string): Promise<void> {
    const context = this.get(id)
    this.#contexts.delete(id)
    return context.remove()
  }

  #add(id: string, language: Language, cwd = '.'): Context {
    const context = new Context({ id, language, cwd: absolute(cwd) })
    this.#contexts.set(id, context)
    return context
  }
}
