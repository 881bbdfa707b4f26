showAnswer();
showSource();
if (data.spilling) showSpilling();
if (data.atFailure) showFailure();
showCensus(byId("at-peak"), data.atPeak, data.verdict && !data.atFailure && "As much was live when the request failed. ");
showGrowth();
showStrategies();
showRest();
// Last, when the page has its scroll bar and so its width.
const chart = new Chart();
