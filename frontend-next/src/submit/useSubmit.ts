import { useMutation } from "@tanstack/react-query";
import { useRouter } from "next/router";
import { useRef } from "react";
import { answer, api, type ApiError, type Spec } from "@/api/client";
import { taskHref } from "@/shell/address";

/** Submits jobs and goes to their page. Sending the same jobs again, by a second click or a retry, makes no more. */
export function useSubmit(onError?: (failure: ApiError) => void) {
  const router = useRouter();
  const last = useRef({ jobs: "", key: "" });
  return useMutation({
    mutationFn: (jobs: Spec[]) => {
      if (last.current.jobs !== JSON.stringify(jobs)) {
        last.current = { jobs: JSON.stringify(jobs), key: crypto.getRandomValues(new Uint32Array(4)).join("-") };
      }
      return answer(
        api.POST("/api/task", { body: { jobs }, params: { header: { "Idempotency-Key": last.current.key } } }),
      );
    },
    onSuccess: ({ job_id }) => router.push(taskHref(job_id)),
    onError,
  });
}
