import type { Backend } from '../backends/backend.js'
import type { Check, SetupReport } from '../protocol/api.js'
import { HutchError } from '../protocol/errors.js'
import type { Config } from '../store/config.js'
import { baseRecipe } from '../templates/base.js'
import { debianRequirements } from '../templates/debian.js'
import { DISK_REQUIREMENTS } from '../templates/disks.js'
import type { ImageCache, Job, Recipe } from '../templates/image-cache.js'
import { findProgram } from '../templates/programs.js'
import { systemRecipe } from '../templates/runtime.js'

/** What this host has, lacks and still has to build. */
export class Setup {
  constructor(
    private readonly cache: ImageCache,
    private readonly runtime: Recipe,
    private readonly backend: Backend,
    private readonly config: () => Config,
  ) {}

  /** Build tools count only while there is something to build. */
  missingPackages(): string[] {
    const lacks = (...recipes: Recipe[]): boolean => recipes.some((recipe) => !this.cache.has(recipe))
    const needed = [
      ...this.backend.requirements(),
      ...(lacks(this.runtime, baseRecipe) ? DISK_REQUIREMENTS : []),
      ...(lacks(baseRecipe) || (lacks(this.runtime) && lacks(systemRecipe())) ? debianRequirements() : []),
    ]
    return [...new Set(needed.filter(({ program }) => !findProgram(program)).map((missing) => missing.package))]
  }

  async report(): Promise<SetupReport> {
    const missingPackages = this.missingPackages()
    const packages: Check =
      missingPackages.length > 0
        ? { name: 'Packages', state: 'failed', detail: `missing: ${missingPackages.join(', ')}`, hint: FIX }
        : { name: 'Packages', state: 'ok', detail: 'all installed' }
    const backend = await this.backend.check().catch((thrown): Check[] => {
      const { message, hint } = HutchError.from(thrown)
      return [{ name: 'Backend', state: 'failed', detail: message, hint }]
    })
    const images = await Promise.all([this.#check('Runtime', this.runtime), this.#check('Template', baseRecipe)])
    return { checks: [packages, ...backend, ...images], missingPackages }
  }

  async prepare(options: { probeAgain: boolean }, job: Job): Promise<void> {
    await this.cache.obtain(baseRecipe, job)
    await this.backend.prepare(this.config().sandbox, job, options)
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
