import { useState } from 'react'
import { HutchError } from '../../protocol/errors.js'
import type { OnProgress } from '../../protocol/events.js'
import { refresh } from '../api/queries.js'
import { toast } from './toasts.js'

export interface Work {
  isBusy: boolean
  /** Its latest step. */
  step: string
  error: HutchError | undefined
  /** Resolves with what went wrong, if anything did, once the views show the outcome. */
  run(work: (onProgress: OnProgress) => Promise<unknown>): Promise<HutchError | undefined>
}

const IDLE = { isBusy: false, step: '', error: undefined }

/** A change that the user has asked for. */
export function useWork(): Work {
  const [state, setState] = useState<Omit<Work, 'run'>>(IDLE)
  const onProgress: OnProgress = ({ level, text }) =>
    level === 'notice' ? toast(text) : setState({ ...IDLE, isBusy: true, step: text })
  return {
    ...state,
    async run(work) {
      setState({ ...IDLE, isBusy: true })
      const error = await work(onProgress).then(() => undefined, HutchError.from)
      // No slow view holds a button up for long.
      await Promise.race([refresh('*'), new Promise((resolve) => setTimeout(resolve, 500))])
      setState({ ...IDLE, error })
      return error
    },
  }
}
