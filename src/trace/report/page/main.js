showAnswer();
showSource();
if (data.isState) {
  showState();
} else {
  if (data.spilling) showSpilling();
  if (data.atFailure) showFailure();
  showCensus(byId("at-peak"), data.atPeak, data.verdict && !data.atFailure && "About as much was live when the request failed. ");
  showGrowth();
  showStrategies();
}
showRest();
// Last, when the page has its scroll bar and so its width.
const chart = data.isState ? null : new Chart();
