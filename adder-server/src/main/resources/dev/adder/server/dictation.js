// Records from the microphone, which browsers allow only on this machine or over HTTPS.
export const canRecord = Boolean(navigator.mediaDevices && window.MediaRecorder);

/** Starts to record, and returns a function that stops and gives the recording. */
export async function record() {
  const microphone = await navigator.mediaDevices.getUserMedia({ audio: true }).catch(() => {
    throw new Error("No microphone can be used. Connect one, and let this page use it.");
  });
  const recorder = new MediaRecorder(microphone);
  const recording = new Promise((resolve) => {
    recorder.ondataavailable = (event) => resolve(event.data);
  });
  recorder.start();
  return () => {
    recorder.stop();
    for (const track of microphone.getTracks()) track.stop();
    return recording;
  };
}
