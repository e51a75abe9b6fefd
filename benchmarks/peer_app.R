# The same page in Shiny, on glm and base graphics. slider.py runs it with a port as its last argument.
library(shiny)
rows <- read.csv("table.csv")
page <- fluidPage(
  sliderInput("ends", "Range of x1", min = -5, max = 5, value = c(-2, 5), step = 0.05, width = "100%"),
  tableOutput("table"),
  plotOutput("plots", height = 240)
)
answer <- function(input, output) {
  model <- reactive(glm(count ~ x1 + x2 + x3 + g1, poisson, subset(rows, x1 >= input$ends[1] & x1 <= input$ends[2])))
  output$table <- renderTable(exp(cbind(coef(model()), confint.default(model()))), rownames = TRUE)
  output$plots <- renderPlot({
    par(mfrow = c(1, 4))
    plot(model(), add.smooth = FALSE)
  })
}
runApp(shinyApp(page, answer), as.integer(tail(commandArgs(), 1)), host = "127.0.0.1", quiet = TRUE)
