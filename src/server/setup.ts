import type { Backend } from '../backends/backend.js'
import type { Check, SetupReport } from '../protocol/api.js'
import { HutchError } from '../protocol/errors.js'
import type { BackendName } from '../protocol/sandbox-api.js'
import type { Config } from '../store/config.js'
import { baseRecipe } from '../templates/base.js'
import { debianRequirements } from '../templates/debian.js'
import type { ImageCache, Job, Recipe } from '../templates/image-cache.js'
import { findProgram } from '../templates/programs.js'
import { systemRecipe } from '../templates/runtime.js'

/** What this host has, lacks and still has to build, for one backend. The default is that of config.yaml. */
export class Setup {
  constructor(
    private readonly cache: ImageCache,
    private readonly runtime: Recipe,
    private readonly backends: Record<BackendName, Backend>,
    private readonly config: () => Config,
  ) {}

  /** Every image is made from these. */
  get sources(): Recipe[] {
    return [systemRecipe(), this.runtime, baseRecipe]
  }

  /** Build tools count only while there is something to build. */
  missingPackages(backend?: BackendName): string[] {
    const lacks = (recipe: Recipe): boolean => !this.cache.has(recipe)
    const needed = [
      ...this.#backend(backend).requirements(baseRecipe),
      ...(lacks(baseRecipe) || (lacks(this.runtime) && lacks(systemRecipe())) ? debianRequirements() : []),
    ]
    return [...new Set(needed.filter(({ program }) => !findProgram(program)).map((missing) => missing.package))]
  }

  async report(backend?: BackendName): Promise<SetupReport> {
    const missingPackages = this.missingPackages(backend)
    const packages: Check =
      missingPackages.length > 0
        ? { name: 'Packages', state: 'failed', detail: `missing: ${missingPackages.join(', ')}`, hint: FIX }
        : { name: 'Packages', state: 'ok', detail: 'all installed' }
    const own = await this.#backend(backend)
      .check()
      .catch((thrown): Check[] => {
        const { message, hint } = HutchError.from(thrown)
        return [{ name: 'Backend', state: 'failed', detail: message, hint }]
      })
    const images = await Promise.all([this.#check('Runtime', this.runtime), this.#check('Template', baseRecipe)])
    return { checks: [packages, ...own, ...images], missingPackages }
  }

  async prepare(
    { backend, ...options }: { backend?: BackendName | undefined; probeAgain: boolean },
    job: Job,
  ): Promise<void> {
    await this.#backend(backend).prepare(baseRecipe, job, options)
    // A backend that has its own forms of these has not looked at them.
    for (const recipe of [baseRecipe, this.runtime]) await this.cache.obtain(recipe, job)
  }

  #backend(name = this.config().sandbox.backend): Backend {
    return this.backends[name]
  }

  async #check(name: string, recipe: Recipe): Promise<Check> {
    if (!this.cache.has(recipe)) return { name, state: 'pending', detail: 'built on first use', hint: FIX }
    return this.cache.open(recipe).then(
      ({ digest }) => ({ name, state: 'ok', detail: `${recipe.name}, digest ${digest.slice(0, 12)}` }),
      (error) => ({ name, state: 'failed', detail: HutchError.from(error).message, hint: FIX }),
    )
  }
}

const FIX = 'Run "hutch doctor --fix".'
